"""The index of corpora's words and numbers, which finds the passages that a rewording may be in."""

from collections.abc import Mapping, Sequence

from casemill.lib.text import terms
from casemill.lib.text.numbers import NUMBER
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.platform.db.mutations import mutate
from casemill.platform.db.store import Store
from casemill.platform.db.tombstones import not_erased
from casemill.review.curation.passages import EMBEDDED_BYTES
from casemill.review.curation.tables.corpora import LOOK_UP, OF_VERSION, SERIAL_SHIFT, bounds

BLOCK_STEP, BLOCK_CHARS = 2000, 2400

_OF_VERSIONS = f"bitShiftRight(passage, {SERIAL_SHIFT}) IN {{serials:Array(Int64)}}"
_BLOCKS = f"greatest(1, intDiv(lengthUTF8(text) + {2 * BLOCK_STEP - BLOCK_CHARS - 1}, {BLOCK_STEP}))"


def build(store: Store, serial: int, until: int) -> int:
    """Index the long passages, and all from `until` on. Returns the number of blocks.

    This is `terms()` in SQL, where it takes a twentieth of the time.
    """
    wanted = f"""
        FROM corpus_passages WHERE {OF_VERSION} AND (length(text) > {EMBEDDED_BYTES} OR passage >= {{until:Int64}})
            AND {not_erased("sample_id")} AND {not_erased("case_id")}
    """
    given = bounds(serial) | {"until": until or bounds(serial)["high"]}
    if blocks := int(store.scalar(f"SELECT sum({_BLOCKS}) {wanted}", **given)):
        store.execute(
            f"""
            INSERT INTO corpus_terms (passage, sample_id, case_id, block, term)
            WITH substringUTF8(text, block * {BLOCK_STEP} + 1, {BLOCK_CHARS}) AS written,
                lowerUTF8(normalizeUTF8NFKC(replaceRegexpAll(written, {{placeholder:String}}, ' '))) AS bare,
                arrayMap(n -> replaceAll(replaceAll(n, ',', ''), '.', ''), extractAll(bare, {{number:String}})) AS ns
            SELECT passage, sample_id, case_id, block, arrayJoin(arrayDistinct(arrayMap(t -> CRC32(t), arrayConcat(
                ns,
                arrayMap((a, b) -> concat(least(a, b), ' ', greatest(a, b)), arrayPopBack(ns), arrayPopFront(ns)),
                arrayMap(
                    w -> substringUTF8(w, 1, {terms.STEM_CHARS}),
                    arrayFilter(w -> w NOT IN {{stop_words:Array(String)}}, extractAll(bare, {{word:String}}))
                ),
                arrayFlatten(arrayMap(run -> ngrams(run, 2), extractAll(bare, {{unspaced:String}})))
            ))))
            FROM (SELECT passage, sample_id, case_id, text, arrayJoin(range({_BLOCKS})) AS block {wanted})
            SETTINGS final = 0, max_threads = 1, max_insert_threads = 1, max_block_size = 512,
                min_insert_block_size_rows = 5000000
            """,
            **given,
            placeholder=PLACEHOLDER.pattern,
            number=NUMBER,
            word=terms.WORD,
            unspaced=terms.UNSPACED_RUN,
            stop_words=sorted(terms.STOP_WORDS),
        )
    return blocks


def forget_terms(store: Store) -> None:
    """For when words were removed from passages. The next check indexes them again."""
    mutate(store, "corpus_terms", "DELETE WHERE 1")
    mutate(store, "corpus_coverage", "DELETE WHERE part = 'terms'")


def frequencies(store: Store, serials: Sequence[int], keys: Sequence[int]) -> dict[int, int]:
    """In how many blocks each term is."""
    sql = f"""
        SELECT term, count() AS blocks FROM corpus_terms
        WHERE term IN {{keys:Array(UInt32)}} AND {_OF_VERSIONS} GROUP BY term SETTINGS {LOOK_UP}
    """
    return {row["term"]: row["blocks"] for row in store.query(sql, keys=list(keys), serials=list(serials))}


def heaviest(
    store: Store, serials: Sequence[int], weights: Mapping[int, float], count: int
) -> list[tuple[int, int]]:
    """The passages and blocks whose terms weigh the most."""
    sql = f"""
        SELECT passage, block FROM corpus_terms WHERE term IN {{keys:Array(UInt32)}} AND {_OF_VERSIONS}
        GROUP BY passage, block
        ORDER BY sum(transform(term, {{keys:Array(UInt32)}}, {{weights:Array(Int64)}}, 0)) DESC, passage, block
        LIMIT {count} SETTINGS {LOOK_UP}
    """
    # Whole numbers add up the same in any order, so a case meets the same passages each time.
    whole = [round(100 * weight) for weight in weights.values()]
    rows = store.query(sql, keys=list(weights), weights=whole, serials=list(serials))
    return [(row["passage"], row["block"]) for row in rows]
