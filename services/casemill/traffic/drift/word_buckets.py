"""Finds new topics without a model: how often users write each word, with words hashed into a fixed set of buckets.

A new topic brings words that were rare, so their buckets jump. Profiles hold the buckets' counts and no
word. Text never leaves ClickHouse, except for words that many people share.
"""

from collections.abc import Sequence

from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.platform.db.store import Store
from casemill.traffic.assembly.public import SESSION
from casemill.traffic.drift.traffic import SLICE_NAME, WATCHED_SLICES, Traffic
from casemill.traffic.topics.public import MIN_PEOPLE, USER_TURNS

BUCKETS = 1024
REQUESTS_PER_WINDOW = 2000
EDGE = 200
"""How many characters are read from each end of what the user wrote: templates surround the question."""

# Chinese has no spaces, so each pair of characters stands for a word.
_WORDS = r"""arrayDistinct(arrayConcat(
    extractAll(replaceRegexpAll(edges, '\\p{Han}+', ' '), '[\\p{L}\\p{M}]{3,}'),
    arrayFlatten(arrayMap(run -> ngrams(run, 2), extractAll(edges, '\\p{Han}{2,}')))))"""


def _bucket(word: str) -> str:
    return f"toString(CRC32({word}) % {BUCKETS})"


def worded(traffic: Traffic) -> str:
    """SQL for a bounded random sample of each window's requests, with their `words` and `buckets`."""
    chosen = f"""
        SELECT trace_key, {traffic.window} AS start, {SESSION} AS session, {WATCHED_SLICES} AS slices,
               if(user_id = '', session, cityHash64(user_id)) AS person
        FROM requests WHERE {traffic.condition}
        ORDER BY cityHash64(trace_key) LIMIT {REQUESTS_PER_WINDOW} BY start
    """
    return _with_words(chosen)


def _with_words(chosen: str, table: str = "conversations") -> str:
    placeholder = PLACEHOLDER.pattern.replace("\\", "\\\\")
    return f"""
        SELECT *, arrayDistinct(arrayMap(w -> {_bucket("w")}, words)) AS buckets
        FROM (
            WITH replaceRegexpAll(arrayStringConcat({USER_TURNS}, ' '), '{placeholder}', ' ') AS text,
                 lowerUTF8(if(lengthUTF8(text) > {2 * EDGE},
                    leftUTF8(text, {EDGE}) || ' ' || rightUTF8(text, {EDGE}), text)) AS edges
            SELECT trace_key, {_WORDS} AS words FROM {table}
            WHERE trace_key IN (SELECT trace_key FROM ({chosen}))
        ) AS c JOIN ({chosen}) AS r USING trace_key
        WHERE notEmpty(words)
    """


def about(condition: str, bucket: str) -> str:
    """SQL for the keys of requests that have a word of the bucket, among a sample of those that meet a condition."""
    parts = []
    for table in ("conversations", "samples"):  # a sample's text is kept for longer
        sampled = "trace_key IN (SELECT trace_key FROM samples)" if table == "samples" else "1"
        chosen = f"""SELECT trace_key FROM requests WHERE {condition} AND {sampled}
            ORDER BY cityHash64(trace_key) LIMIT {REQUESTS_PER_WINDOW}"""
        parts.append(
            f"SELECT trace_key FROM ({_with_words(chosen, table)}) WHERE has(buckets, '{int(bucket)}')"
        )
    return " UNION ALL ".join(parts)


def shared_words(store: Store, traffic: Traffic, buckets: Sequence[str]) -> list[str]:
    """The commonest word of each bucket, if enough different sessions and users wrote it."""
    rows = store.query(
        f"""
        SELECT {_bucket("word")} AS bucket, word, least(uniqExact(person), uniqExact(session)) AS people
        FROM ({worded(traffic)}) ARRAY JOIN words AS word WHERE bucket IN {{buckets:Array(String)}}
        GROUP BY word HAVING people >= {MIN_PEOPLE} ORDER BY people DESC, word LIMIT 1 BY bucket
        """,
        **traffic.parameters | {"buckets": list(buckets)},
    )
    words = {row["bucket"]: row["word"] for row in rows}
    return [words[bucket] for bucket in buckets if bucket in words]


def hits_by_slice(store: Store, traffic: Traffic, bucket: str) -> dict[str, tuple[int, int]]:
    """For the busiest slices: how many sessions wrote a word of the bucket, and how many there were."""
    rows = store.query(
        f"""
        SELECT {SLICE_NAME} AS slice, uniqExactIf(session, has(buckets, {{bucket:String}})) AS hits,
               uniqExact(session) AS sessions
        FROM ({worded(traffic)}) ARRAY JOIN slices AS part GROUP BY slice ORDER BY hits DESC, slice LIMIT 100
        """,
        **traffic.parameters | {"bucket": bucket},
    )
    return {row["slice"]: (row["hits"], row["sessions"]) for row in rows}
