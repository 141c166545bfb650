"""What sets a selection apart from the rest of its range and application.

One query counts every value. Those that would stand out even if each request were a session of its own are
then summed up by session, which decides.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from casemill.lib.stats.clustered import Moments
from casemill.platform.db.times import EPOCH, MOMENT
from casemill.platform.web.auth import Caller
from casemill.review.compare.dimensions import condition_for, dimension, field_of
from casemill.review.compare.ranking import Compared, ranked, stands_out
from casemill.review.compare.sums import moments_sql
from casemill.traffic.assembly.public import conditions_sql, is_shown_fact, matching
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.summary import Differences
from casemill_contracts.conditions import FLAGS, Condition
from casemill_contracts.dimensions import DIMENSIONS, TOPIC

_WORDS = (*DIMENSIONS, TOPIC, "agent", "failed_tool", "error", "finish_reason", *FLAGS)
_OF_THE_ANSWER = ("output_tokens", "model_calls", "cost_usd", "latency_ms", "first_token_ms")
_NUMBERS = ("input_tokens", "input_chars", *_OF_THE_ANSWER)
_OUTCOMES = ("error", "finish_reason", *FLAGS, *_OF_THE_ANSWER)
_FOLLOWING = {
    "error": (*_OUTCOMES, "input_tokens"),
    "failed_tool": ("tool", *_OUTCOMES, "input_tokens"),
    "tool": ("model_calls",),
    "model": ("cost_usd",),
    "input_tokens": ("input_chars", "cost_usd"),
    "input_chars": ("input_tokens", "cost_usd"),
    "output_tokens": ("cost_usd", "latency_ms"),
    "output_chars": ("output_tokens", "cost_usd", "latency_ms"),
    "first_token_ms": ("latency_ms",),
    "finish_reason": ("output_tokens",),
}
"""For a filter on each field, the dimensions that differ as a matter of course."""
_EDGES = [0, *(float(f"{digits}e{power}") for power in range(-6, 8) for digits in (1, 1.5, 2, 3, 5, 7))]
_VALUES_READ, _VALUES_SHOWN, _MOST_CANDIDATES = 200, 5, 60


class _Count(NamedTuple):
    inside: int
    outside: int


class _Sides(NamedTuple):
    """SQL conditions on `requests`: for both sides together, and for the selection."""

    scope: str
    inside: str
    parameters: dict[str, Any]


def differences(caller: Caller, selection: Selection) -> Differences:
    narrowing = [each for each in selection.conditions() if not (selection.app and each.field == "app")]
    before = bool(selection.since) and not narrowing and not selection.search
    since, until = selection.since, selection.until
    if before and since:
        length = max((until or caller.context.now()) - since, timedelta())
        since = max(since - length, EPOCH)
    sides = _sides(caller, selection, since)
    counts, tested = _counts(caller, sides)
    total = counts.pop("", {}).get("all", _Count(0, 0))
    named = {_dimension_of(each) for each in narrowing}
    fixed = sorted({_dimension_of(each) for each in narrowing if not _is_one_of_several(each)} & set(counts))
    implied = {f"{_dimension_of(each)}={each.value}" for each in narrowing}
    implied |= {f"tool={each.value}" for each in narrowing if each.field == "failed_tool"}
    candidates = [
        each
        for name in sorted(counts.keys() - set(fixed))
        for each in _candidates(name, counts[name], total, tested)
        if each.condition.removeprefix("any_") not in implied
    ]
    candidates.sort(key=lambda each: -abs(each.gap))
    by_session = _by_session(caller, sides, candidates[:_MOST_CANDIDATES]) if candidates else ()
    found = [each for each in by_session if stands_out(each, tested)]
    if "model" in (*fixed, *(each.dimension for each in found)):
        found = [each for each in found if each.dimension != "attributes.request_model"]
    following = {each for name in named for each in _FOLLOWING.get(name, ())}
    return Differences(
        requests=total.inside,
        rest_requests=total.outside,
        against="before" if before else "rest",
        rest_since=since,
        rest_until=selection.since if before else until,
        tested=tested,
        fixed=fixed,
        departures=ranked(found, _OUTCOMES, following),
    )


def _dimension_of(condition: Condition) -> str:
    return f"{condition.field}.{condition.key}" if condition.key else condition.field.removeprefix("any_")


def _is_one_of_several(condition: Condition) -> bool:
    """Which other tools the requests with one tool call is still news."""
    field, _, operator, value = condition
    return field in ("tool", "failed_tool", "agent") and operator == "=" and value != "*"


def _sides(caller: Caller, selection: Selection, since: datetime | None) -> _Sides:
    inside, parameters = matching(caller, selection)
    app = [condition_for("app", selection.app)] if selection.app else []
    tests = [conditions_sql(caller.context, app, parameters)]
    for name, operator, moment in (("first", ">=", since), ("last", "<", selection.until)):
        if moment:
            tests.append(f"started_at {operator} {{{name}:{MOMENT}}}")
            parameters[name] = moment
    return _Sides(" AND ".join(tests), inside, parameters)


def _counts(caller: Caller, sides: _Sides) -> tuple[dict[str, dict[str, _Count]], int]:
    """Each dimension's commonest values, a number's being the lower edges of bins; and how many there are."""
    keys, pairs = {"k": "toNullable('all')"}, ["[('', ifNull(k, ''))]"]
    for name in _WORDS:
        each = dimension(caller.context, name, sides.parameters)
        keys[key := f"k_{name}"] = each.sql
        pairs.append(f"arrayMap(v -> ('{name}', toString(v)), {key if each.many else f'[{key}]'})")
    for name in _NUMBERS:
        keys[key := f"k_{name}"] = f"roundDown(toFloat64({name}), {_EDGES})"
        pairs.append(f"[('{name}', ifNull(toString({key}), ''))]")
    keys["k_attributes"] = "attributes"
    pairs.append("arrayMap(k, v -> ('attributes.' || k, v), mapKeys(k_attributes), mapValues(k_attributes))")
    # Outside its own set a key is empty, and so is left out with the facts that requests lack.
    rows = caller.context.store.query(
        f"""
        SELECT * FROM (
            SELECT pair.1 AS dimension, pair.2 AS value, sum(chosen) AS inside, sum(n) - inside AS outside,
                   count() OVER () AS tested
            FROM (
                SELECT {", ".join(keys)}, count() AS n, countIf(is_chosen) AS chosen FROM (
                    SELECT {", ".join(f"{sql} AS {key}" for key, sql in keys.items())},
                           materialize({sides.inside}) AS is_chosen
                    FROM requests WHERE {sides.scope}
                ) GROUP BY GROUPING SETS ({", ".join(f"({key})" for key in keys)})
            ) ARRAY JOIN arrayConcat({", ".join(pairs)}) AS pair
            WHERE value != '' GROUP BY dimension, value HAVING inside + outside > 1 OR NOT startsWith(dimension, 'attr')
        ) ORDER BY inside DESC, outside DESC, value LIMIT {_VALUES_READ} BY dimension
        """,
        **sides.parameters,
    )
    counts: dict[str, dict[str, _Count]] = defaultdict(dict)
    for row in rows:
        key = row["dimension"].partition(".")[2]
        # No condition can name a key with an operator in it.
        if not key or (is_shown_fact(caller.context, key, row["value"]) and not set(key) & set("=!<>")):
            counts[row["dimension"]][row["value"]] = _Count(row["inside"], row["outside"])
    return counts, rows[0]["tested"] if rows else 0


def _candidates(name: str, values: Mapping[str, _Count], total: _Count, tested: int) -> list[Compared]:
    if not (total.inside and total.outside):
        return []
    if name in _NUMBERS:
        conditions = dict(_cuts(name, values))
    else:
        conditions = {condition_for(field_of(name), value): count for value, count in values.items()}

    def among(whole: _Count, condition: str) -> Compared:
        sides = zip(whole, conditions[condition], strict=True)
        return Compared(name, condition, *(Moments(n, n, y, n, y, y) for n, y in sides))

    compared = [among(total, condition) for condition in conditions]
    if name in (*_NUMBERS, *FLAGS, "finish_reason"):
        # A failed request has no answer, which says nothing about what its answer was like.
        known = _Count(*map(sum, zip(*values.values(), strict=True)))
        compared = [
            each
            for each in compared
            if all(known)
            and (own := among(known, each.condition)).gap * each.gap > 0
            and stands_out(own, tested)
        ]
    if name in (*_NUMBERS, *FLAGS):  # one condition says it all: that which the selection meets more often
        compared = sorted(compared, key=lambda each: -each.gap)[:1]
    compared.sort(key=lambda each: -abs(each.gap))
    return [each for each in compared[:_VALUES_SHOWN] if stands_out(each, tested)]


def _cuts(name: str, bins: Mapping[str, _Count]) -> Iterator[tuple[str, _Count]]:
    """The requests on either side of each edge between bins."""
    edges = sorted(bins, key=float)
    for at, edge in enumerate(edges[1:], 1):
        for operator, side in ((">=", edges[at:]), ("<", edges[:at])):
            count = _Count(*map(sum, zip(*(bins[each] for each in side), strict=True)))
            yield str(Condition(name, "", operator, float(edge))), count


def _by_session(caller: Caller, sides: _Sides, candidates: Sequence[Compared]) -> list[Compared]:
    """Counted by the filter language itself, so that each count is that of the list to which it links."""
    parameters = dict(sides.parameters)
    hits = [conditions_sql(caller.context, [each.condition], parameters) for each in candidates]
    # ClickHouse cannot group by a condition that holds a subquery, so it is made a column first.
    rows = caller.context.store.query(
        f"""
        SELECT inside, [{", ".join(moments_sql("x", f"y{at}") for at in range(len(hits)))}] AS sums FROM (
            SELECT inside, count() AS x, {", ".join(f"countIf({sql}) AS y{at}" for at, sql in enumerate(hits))}
            FROM (
                SELECT *, session_hash AS session, materialize({sides.inside}) AS inside
                FROM requests WHERE {sides.scope}
            ) GROUP BY inside, session
        ) GROUP BY inside ORDER BY inside DESC
        """,
        **parameters,
    )
    return [
        Compared(each.dimension, each.condition, Moments(*inside), Moments(*outside))
        for each, inside, outside in zip(candidates, rows[0]["sums"], rows[-1]["sums"], strict=True)
    ]
