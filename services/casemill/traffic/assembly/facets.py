"""What a selection's requests add up to: over time, and by each thing that can narrow it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel

from casemill.platform.stage import Context
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.filters import FEEDBACK
from casemill.traffic.assembly.hooks import LABELS
from casemill.traffic.assembly.selection import Match
from casemill.traffic.assembly.tenants import organisations
from casemill.traffic.assembly.topics import merges
from casemill_contracts.dimensions import TOPIC

MOST_VALUES = 30
_PAGE, _TIME = "#page", "#time"
_MOST_FOR_FEEDBACK = 100_000
"""Feedback meets its requests when it is read, which takes too long to do for a facet of more."""

# By the condition's field. Each is a word, or a list of words.
_WORDS = {
    name: name
    for name in (
        "app",
        "model",
        "prompt_version",
        "tenant",
        "language",
        "finish_reason",
        "unreplayable",
        "origin",
    )
} | {"error": "error", TOPIC: "topic_id"}
_LISTS = {"tool": "tools", "failed_tool": "failed_tools", "agent": "agents", "any_model": "other_models"}


class Extent(BaseModel):
    requests: int
    first: datetime | None
    last: datetime | None


class Sums(NamedTuple):
    """Cost and tokens are summed over the requests that have them, which are `priced` and `counted`."""

    requests: float = 0
    failed: float = 0
    priced: float = 0
    cost_usd: float = 0
    counted: float = 0
    tokens: float = 0


_TOKENS = "input_tokens + output_tokens"
_SUMS = (
    "count()",
    "count(error)",
    "count(cost_usd)",
    "sum(cost_usd)",
    f"count({_TOKENS})",
    f"sum({_TOKENS})",
)


class Breakdown(NamedTuple):
    page: list[str]
    """Trace keys, in no order."""
    over_time: dict[datetime, Sums]
    """By the start of each stretch that has requests, oldest first."""
    facets: dict[str, Counter[str]]
    """For a condition's field, how many requests have each of its commonest values."""
    has_feedback: bool
    """Whether `feedback` and `category` were counted."""

    @property
    def total(self) -> Sums:
        return Sums(*map(sum, zip(*self.over_time.values(), strict=True)))


def extent(context: Context, match: Match) -> Extent:
    """Of the match's `scope`, and quickly: a request that a late span changed may count twice."""
    sql = f"""
        SELECT count() AS requests, minOrNull(started_at) AS first, maxOrNull(started_at) AS last
        FROM requests WHERE {match.scope} AND NOT retracted SETTINGS final = 0
    """
    return context.store.select(Extent, sql, **match.parameters)[0]


def breakdown(context: Context, match: Match, within: Extent, step: timedelta, page_sql: str) -> Breakdown:
    """`page_sql` selects some `trace_key`s. All is one statement, so that a costly match is found once."""
    seconds, has_feedback = int(step.total_seconds()), within.requests <= _MOST_FOR_FEEDBACK
    requests, labels = f"SELECT * FROM requests WHERE {match.condition}", context.ask(LABELS)
    sums = ", ".join(f"toFloat64(ifNull({each}, 0))" for each in _SUMS)
    parts = [
        f"SELECT '{_PAGE}' AS facet, trace_key AS value, [0.] AS numbers FROM ({page_sql})",
        f"""SELECT '{_TIME}', toString(intDiv(toUnixTimestamp64Second(started_at), {seconds}) AS stretch),
                   [{sums}] FROM ({requests}) GROUP BY stretch""",
        _counted(requests, _WORDS, _LISTS),
    ]
    if context.store.query(f"SELECT 1 FROM ({labels}) LIMIT 1"):
        labelled = f"SELECT passed, codes FROM ({requests}) AS r JOIN ({labels}) AS l USING sample_id"
        parts.append(_counted(labelled, {"label": "if(passed, 'pass', 'fail')"}, {"code": "codes"}))
    if has_feedback:
        given = feedback_of(match.condition, many=True)
        verdict = f"multiIf({FEEDBACK['bad']}, 'bad', ifNull({FEEDBACK['good']}, 0), 'good', '')"
        categories = "arrayMap(each -> lowerUTF8(each), mapValues(categories))"
        parts.append(_counted(given, {"feedback": verdict}, {"category": categories}))
    rows = context.store.query(" UNION ALL ".join(f"({part})" for part in parts), **match.parameters)

    keys, over_time, facets = [], {}, defaultdict[str, Counter[str]](Counter)
    names = {"tenant": organisations(context), TOPIC: merges(context)}
    for facet, value, numbers in map(dict.values, rows):
        if facet == _PAGE:
            keys.append(value)
        elif facet == _TIME:
            over_time[datetime.fromtimestamp(int(value) * seconds, UTC)] = Sums(*numbers)
        else:
            facets[facet][names.get(facet, {}).get(value, value)] += int(numbers[0])
    if others := facets.get("any_model"):
        others.update(facets["model"])
    return Breakdown(keys, dict(sorted(over_time.items())), dict(facets), has_feedback)


def _counted(source: str, words: Mapping[str, str], lists: Mapping[str, str]) -> str:
    """SQL for how many rows have each value. Outside its own grouping set a key is empty, and gives none."""
    keys = {f"of_{name}": sql for name, sql in {**words, **lists}.items()}
    values = [f"arrayMap(each -> ('{name}', each), arrayDistinct(of_{name}))" for name in lists]
    values += (f"[('{name}', toString(ifNull(of_{name}, '')))]" for name in words)
    return f"""
        SELECT part.1 AS facet, part.2 AS value, [toFloat64(sum(n))] AS numbers FROM (
            SELECT {", ".join(f"{sql} AS {name}" for name, sql in keys.items())}, count() AS n
            FROM ({source}) GROUP BY GROUPING SETS ({", ".join(keys)})
        )
        ARRAY JOIN arrayConcat({", ".join(values)}) AS part WHERE value != ''
        GROUP BY facet, value ORDER BY numbers DESC, value LIMIT {MOST_VALUES} BY facet
    """
