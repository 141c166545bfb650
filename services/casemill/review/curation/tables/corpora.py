"""Corpora that cases are checked against: redacted passages, their fingerprints and their embeddings."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple

from casemill.lib.errors import BadInput
from casemill.platform.db.hashes import Hashed, only_choice
from casemill.platform.db.mutations import mutate
from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill.traffic.redaction.public import READABLE
from casemill_contracts.api.corpora import CorpusVersion
from casemill_contracts.base import FIRST, After
from casemill_contracts.columns import Column, Dimension

PART_BITS = 12
SERIAL_SHIFT = 44
_KEYS_PER_QUERY = 5000
_POSTINGS_PER_KEY = 500
_MERGED_FROM_DOCUMENTS = 100_000
# A repeated row only repeats a candidate, so look-ups skip deduplication, and what suits long scans.
LOOK_UP = "final = 0, max_threads = 1, optimize_move_to_prewhere = 0, local_filesystem_read_method = 'pread'"
_TIES = ("sample_id", "case_id")


class CorpusVersionRow(Row, CorpusVersion):
    """One addition to a corpus. It counts once it is `ready`, beside the earlier ones."""

    table = Table("corpus_versions", owner="curation", order_by="serial", retention=(), erase_by=())
    serial: Annotated[int, FIRST]
    """Unique among all corpora, and the high bits of its passages' ids."""
    purged: Annotated[bool, After("state")] = False
    """Whether the rows of a discarded or withdrawn version are gone."""


CORPORA = Hashed(CorpusVersionRow, "", "content_hash")


def name_of(store: Store, typed: str) -> str:
    """A corpus's name, or the hash of its only version."""
    versions = store.where(CorpusVersionRow, "version > 0")
    if any(each.name == typed for each in versions):
        return typed
    digest, ready = CORPORA.full_id(store, typed), [each for each in versions if each.state == "ready"]
    name = only_choice({each.name for each in ready if each.content_hash == digest})
    if sum(each.name == name for each in ready) > 1:
        raise BadInput(f"That hash is one of several versions of {name}. To mean all of them, give the name.")
    return name or typed


class _OfPassage(Row):
    passage: int
    sample_id: Dimension = ""
    """This and `case_id` are set when the document came from one of ours."""
    case_id: Dimension = ""


class PassageRow(_OfPassage):
    """A document after the fast pass, or one of a long document's overlapping parts."""

    table = Table(
        "corpus_passages",
        owner="curation",
        order_by="passage",
        retention=(),
        erase_by=_TIES,
        settings={"index_granularity": 32, "min_compress_block_size": 16384},
    )
    text: Annotated[str, Column("String CODEC(ZSTD(2))")]
    text_hash: str
    """Of the whole document's normal form."""
    origins: tuple[str, ...] = ()
    """Hashes of the sample, request, session or case that it came from."""
    fingerprints: Annotated[tuple[int, ...], Column("Array(UInt32)")] = ()


class Posting(_OfPassage):
    """The passages' fingerprints, sorted for looking up."""

    table = Table(
        "corpus_postings",
        owner="curation",
        order_by="fingerprint, passage",
        retention=(),
        erase_by=_TIES,
        settings={"index_granularity": 1024, "min_compress_block_size": 4096},
    )
    fingerprint: Annotated[int, Column("UInt32")]


class VectorRow(_OfPassage):
    """The English model's embedding of some characters of a passage."""

    table = Table("corpus_vectors", owner="curation", order_by="passage, start", retention=(), erase_by=_TIES)
    start: int
    end: int
    vector: str
    """Signed bytes, in hexadecimal."""


class MultilingualVectorRow(VectorRow):
    """The multilingual model's embedding of some characters of a passage."""

    table = Table(
        "corpus_multilingual_vectors",
        owner="curation",
        order_by="passage, start, end",
        retention=(),
        erase_by=_TIES,
    )
    english: bool


class TermRow(_OfPassage):
    """The words and numbers of the passages that are long or not embedded, sorted for looking up."""

    table = Table(
        "corpus_terms",
        owner="curation",
        order_by="term, passage, block",
        retention=(),
        erase_by=_TIES,
        settings={"index_granularity": 1024, "min_compress_block_size": 4096},
    )
    term: Annotated[int, Column("UInt32")]
    block: Annotated[int, Column("UInt8")]
    """Which 2,000 characters of the passage."""


IndexPart = Literal["english", "foreign", "english_as_foreign", "terms"]


class IndexPartRow(Row):
    """A part of a version's index is complete. Until this row exists, whoever needs that part builds it."""

    table = Table("corpus_coverage", owner="curation", order_by="serial, part", retention=(), erase_by=())
    serial: int
    part: IndexPart
    """English by the English model; other text, or English, by the multilingual one; or `corpus_terms`."""
    budget: int
    """The setting `curation.embedded_characters` at the time."""
    size: int
    """How many vectors, or blocks of text, it has."""
    documents: int
    until: int
    """The budget ran out after `documents` documents, at this passage. 0 if it did not."""


TABLES = tuple(row.table.name for row in (PassageRow, Posting, VectorRow, MultilingualVectorRow, TermRow))


class Postings(NamedTuple):
    frequency: int
    passages: list[int]
    """All that have the fingerprint, or the first 500."""


def passage_id(serial: int, row: int, part: int) -> int:
    return serial << SERIAL_SHIFT | row << PART_BITS | part


def row_of(passage: int) -> int:
    """The line of the user's file."""
    return passage % (1 << SERIAL_SHIFT) >> PART_BITS


OF_VERSION = "passage >= {low:Int64} AND passage < {high:Int64}"


def bounds(serial: int) -> dict[str, int]:
    return {"low": serial << SERIAL_SHIFT, "high": serial + 1 << SERIAL_SHIFT}


def ready_corpora(store: Store) -> list[CorpusVersionRow]:
    return store.where(CorpusVersionRow, "state = 'ready' ORDER BY serial")


def measure(store: Store, serial: int) -> dict[str, int | str]:
    """The `documents` and `content_hash` of what was uploaded. The order of rows is ignored."""
    return store.query(
        f"""
        SELECT countIf(passage % {1 << PART_BITS} = 0) AS documents,
            lower(hex(sum(reinterpretAsUInt128(sipHash128(text_hash, origins))))) AS content_hash
        FROM corpus_passages WHERE {OF_VERSION}
        """,
        **bounds(serial),
    )[0]


def build_postings(store: Store, version: CorpusVersionRow) -> None:
    store.execute(
        f"""
        INSERT INTO corpus_postings (passage, sample_id, case_id, fingerprint)
        SELECT passage, sample_id, case_id, arrayJoin(fingerprints)
        FROM corpus_passages WHERE {OF_VERSION}
        SETTINGS final = 0, max_threads = 1, max_insert_threads = 1, max_block_size = 2048,
            min_insert_block_size_rows = 5000000
        """,
        **bounds(version.serial),
    )
    if version.documents >= _MERGED_FROM_DOCUMENTS:
        store.execute("OPTIMIZE TABLE corpus_postings FINAL")  # every look-up reads a little of each part


def postings(store: Store, fingerprints: Sequence[int]) -> dict[int, Postings]:
    sql = f"""
        SELECT fingerprint, count() AS frequency, groupArray({_POSTINGS_PER_KEY})(passage) AS passages
        FROM corpus_postings WHERE fingerprint IN {{keys:Array(UInt32)}}
        GROUP BY fingerprint SETTINGS {LOOK_UP}
    """
    return {
        row["fingerprint"]: Postings(row["frequency"], row["passages"])
        for keys in number_chunks(fingerprints)
        for row in store.query(sql, keys=keys)
    }


def passages(store: Store, ids: Sequence[int], *, to_show: bool = False) -> dict[int, PassageRow]:
    """A passage from a withdrawn sample still counts as a match, but is never shown."""
    sql = f"""
        SELECT * EXCEPT fingerprints FROM corpus_passages
        WHERE passage IN {{ids:Array(Int64)}} AND {READABLE if to_show else 1}
        SETTINGS {LOOK_UP}
    """
    return {
        row.passage: row for part in number_chunks(ids) for row in store.select(PassageRow, sql, ids=part)
    }


def passages_in_order(store: Store, serial: int) -> Iterator[PassageRow]:
    """A page at a time, since the reader may take minutes and write meanwhile."""
    sql = f"SELECT * EXCEPT fingerprints FROM corpus_passages WHERE {OF_VERSION} ORDER BY passage LIMIT 2000"
    left = bounds(serial)
    while page := store.select(PassageRow, sql, **left):
        yield from page
        left["low"] = page[-1].passage + 1


def vectors(store: Store, serial: int, part: IndexPart) -> Iterator[VectorRow]:
    sql = f"SELECT * FROM corpus_vectors WHERE {OF_VERSION}"
    if part != "english":
        sql = f"""
            SELECT * EXCEPT english FROM corpus_multilingual_vectors
            WHERE {OF_VERSION} AND english = {part != "foreign"}
        """
    return store.stream(VectorRow, sql, **bounds(serial))


def index_parts(store: Store) -> dict[tuple[int, IndexPart], IndexPartRow]:
    return {(row.serial, row.part): row for row in store.where(IndexPartRow)}


def listed(store: Store) -> list[CorpusVersionRow]:
    """Every version that was committed, with as much `embedded` as it has by now."""
    covered, rows = index_parts(store), store.where(CorpusVersionRow, "version > 0 ORDER BY name, version")
    for at, row in enumerate(rows):
        if (english := covered.get((row.serial, "english"))) and (
            other := covered.get((row.serial, "foreign"))
        ):
            rows[at] = row.model_copy(update={"embedded": min(english.documents, other.documents)})
    return rows


def trained_cases(store: Store) -> set[str]:
    """Cases that were exported for training, or that a training corpus names."""
    sql = f"""
        SELECT DISTINCT case_id FROM corpus_passages
        WHERE case_id != '' AND bitShiftRight(passage, {SERIAL_SHIFT}) IN (
            SELECT serial FROM corpus_versions WHERE state = 'ready' AND use = 'training'
        )
    """
    return {row["case_id"] for row in store.query(sql)}


def delete_version(store: Store, serial: int) -> None:
    for table in TABLES:
        mutate(store, table, f"DELETE WHERE {OF_VERSION}", **bounds(serial))


def number_chunks(keys: Sequence[int]) -> Iterator[list[int]]:
    distinct = sorted(set(keys))
    return (distinct[start : start + _KEYS_PER_QUERY] for start in range(0, len(distinct), _KEYS_PER_QUERY))
