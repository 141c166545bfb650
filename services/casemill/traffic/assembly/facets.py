"""What a selection's requests add up to: over time, and by each thing that can narrow it."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from pydantic import BaseModel

from casemill.platform.stage import Context
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.filters import FEEDBACK
from casemill.traffic.assembly.hooks import LABELS
from casemill.traffic.assembly.selection import Match
from casemill.traffic.assembly.tenants import organisations

MOST_VALUES = 30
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
} | {"error": "error"}
_LISTS = {"tool": "tools", "failed_tool": "failed_tools", "agent": "agents", "any_model": "other_models"}


class Extent(BaseModel):
    requests: int
    first: datetime | None
    last: datetime | None


class Sums(BaseModel):
    """The sums of cost and tokens are over the requests that have them."""

    requests: int = 0
    failed: int = 0
    priced: int = 0
    cost_usd: float = 0
    counted: int = 0
    tokens: int = 0

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(**{name: value + getattr(other, name) for name, value in self})


class Breakdown(NamedTuple):
    over_time: dict[datetime, Sums]
    """By the start of each stretch that has requests, oldest first."""
    facets: dict[str, Counter[str]]
    """For a condition's field, how many requests have each of its commonest values."""
    has_feedback: bool
    """Whether `feedback` and `category` were counted."""

    @property
    def total(self) -> Sums:
        return sum(self.over_time.values(), Sums())


def extent(context: Context, match: Match) -> Extent:
    """Of the match's `scope`, and quickly: a request that a late span changed may count twice."""
    sql = f"""
        SELECT count() AS requests, minOrNull(started_at) AS first, maxOrNull(started_at) AS last
        FROM requests WHERE {match.scope} AND NOT retracted SETTINGS final = 0
    """
    return context.store.select(Extent, sql, **match.parameters)[0]


def breakdown(context: Context, match: Match, within: Extent, step: timedelta) -> Breakdown:
    """All in one pass, since the match may be costly to find."""
    words, lists, joins = dict(_WORDS), dict(_LISTS), ""
    labels = context.ask(LABELS)
    if context.store.query(f"SELECT 1 FROM ({labels}) LIMIT 1"):
        of_labels = (
            f"SELECT sample_id, toLowCardinality(if(passed, 'pass', 'fail')) AS label, codes FROM ({labels})"
        )
        joins += f" LEFT JOIN ({of_labels}) AS l ON l.sample_id = r.sample_id"
        words["label"], lists["code"] = "label", "codes"
    if has_feedback := within.requests <= _MOST_FOR_FEEDBACK:
        joins += f" LEFT JOIN ({feedback_of(match.scope, many=True)}) AS f ON f.trace_key = r.trace_key"
        words["feedback"] = f"multiIf({FEEDBACK['bad']}, 'bad', ifNull({FEEDBACK['good']}, 0), 'good', '')"
        lists["category"] = "arrayMap(lowerUTF8, mapValues(categories))"
    keys = {f"of_{name}": sql for name, sql in (words | lists).items()}
    values = [f"arrayMap(each -> ('{name}', each), arrayDistinct(of_{name}))" for name in lists]
    values += (f"[('{name}', toString(ifNull(of_{name}, '')))]" for name in words)
    seconds = int(step.total_seconds())
    # Outside its own grouping set a key is empty, and so gives no value.
    sql = f"""
        SELECT part.1 AS facet, part.2 AS value, {", ".join(f"sum(n_{name}) AS {name}" for name in Sums.model_fields)}
        FROM (
            SELECT {", ".join(f"{sql} AS {name}" for name, sql in keys.items())},
                   intDiv(toUnixTimestamp64Second(started_at), {seconds}) + 1 AS stretch,
                   count() AS n_requests, count(error) AS n_failed,
                   count(r.cost_usd) AS n_priced, ifNull(sum(r.cost_usd), 0) AS n_cost_usd,
                   count(r.tokens) AS n_counted, ifNull(sum(r.tokens), 0) AS n_tokens
            FROM (SELECT *, input_tokens + output_tokens AS tokens FROM requests WHERE {match.condition}) AS r {joins}
            GROUP BY GROUPING SETS (stretch, {", ".join(keys)})
        )
        ARRAY JOIN arrayConcat([('', if(stretch > 0, toString(stretch - 1), ''))], {", ".join(values)}) AS part
        WHERE value != '' GROUP BY facet, value ORDER BY facet, requests DESC, value
        LIMIT {MOST_VALUES} BY facet, if(facet = '', value, '')
    """
    return _read(context, context.store.query(sql, **match.parameters), seconds, has_feedback)


def _read(context: Context, rows: list[dict[str, Any]], seconds: int, has_feedback: bool) -> Breakdown:
    over_time, facets, names = {}, defaultdict[str, Counter[str]](Counter), organisations(context)
    for row in rows:
        facet, value = row["facet"], row["value"]
        if facet:
            facets[facet][names.get(value, value) if facet == "tenant" else value] += row["requests"]
        else:
            over_time[datetime.fromtimestamp(int(value) * seconds, UTC)] = Sums.model_validate(row)
    if others := facets.get("any_model"):
        others.update(facets["model"])
    return Breakdown(dict(sorted(over_time.items())), dict(facets), has_feedback)
