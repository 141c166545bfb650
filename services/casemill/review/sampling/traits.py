"""What a risk score may know of a request, as SQL over `requests` and its `feedback` map."""

import math
from collections.abc import Sequence
from typing import Any

from casemill.platform.db.store import KEYS_PER_QUERY, Store
from casemill.review.sampling.learning import Labelled
from casemill.traffic.assembly.public import feedback_of
from casemill_contracts.api.sampling import POINTS_PER_LOG_ODDS, RiskScore


def _doubling(count: str) -> str:
    """SQL for the range that holds a count: 0, 1, 2, 3-4, 5-8 or 9+."""
    return f"['0', '1', '2', '3-4', '3-4', '5-8', '5-8', '5-8', '5-8', '9+'][least({count}, 9) + 1]"


def _yes_or_no(column: str) -> str:
    return f"['no', 'yes'][ifNull({column} + 1, 0)]"


_ONE_OF = {
    "topic": "topic_id",
    **{name: name for name in ("app", "model", "prompt_version", "language", "finish_reason")},
    "model_calls": _doubling("model_calls"),
    "tool_calls": _doubling("length(tools)"),
    **{name: _yes_or_no(name) for name in ("refused", "repetitive", "json_valid", "cited")},
    "judge": "if(mapContains(feedback, 'judge'), toString(round(feedback['judge'], 1)), '')",
}
_ANY_OF = {"tool": "arrayDistinct(tools)", "agent": "arrayDistinct(agents)", "also": "arraySlice(signals, 2)"}
"""`also` is a signal besides the first."""
_STRONGEST = 8
_WORDS = {"also": "further signal", "judge": "judge score", "json_valid": "valid JSON"}


def with_traits(store: Store, labels: Sequence[Labelled]) -> list[Labelled]:
    """As their requests now stand, so that labels from before a topic was found teach it too."""
    one_of = ", ".join(f"concat('{family}=', toString({value}))" for family, value in _ONE_OF.items())
    any_of = ", ".join(f"arrayMap(each -> concat('{f}=', each), {values})" for f, values in _ANY_OF.items())
    drawn = "draws WHERE purpose = 'estimate' AND sample_id IN {keys:Array(String)}"
    scope = f"(toStartOfHour(started_at), trace_key) IN (SELECT toStartOfHour(started_at), trace_key FROM {drawn})"
    sql = f"""
        SELECT drawn.sample_id,
               arraySort(arrayFilter(trait -> NOT endsWith(trait, '='), arrayConcat([{one_of}], {any_of})))
        FROM (SELECT * FROM requests WHERE {scope}) AS r
        JOIN (SELECT trace_key, sample_id, signals FROM {drawn}) AS drawn ON drawn.trace_key = r.trace_key
        LEFT JOIN ({feedback_of(scope)}) AS given ON given.trace_key = r.trace_key
    """
    traits: dict[str, list[str]] = {}
    # Labels come in order of time, so each query reads only a few days of requests.
    for start in range(0, len(labels), KEYS_PER_QUERY):
        traits |= store.lookup(sql, (label.sample_id for label in labels[start : start + KEYS_PER_QUERY]))
    return [
        each._replace(traits=tuple(traits[each.sample_id])) for each in labels if each.sample_id in traits
    ]


def risk_sql(scores: Sequence[RiskScore], first_signal: str, parameters: dict[str, Any]) -> str:
    """SQL for the sum of a request's points, by the score that covers its first signal. It needs `signals`."""
    cases = []
    for n, score in enumerate(scores):
        parameters[f"scored{n}"] = list(score.base)
        families: dict[str, dict[str, int]] = {}
        for trait, points in score.points.items():
            family, _, value = trait.partition("=")
            families.setdefault(family, {})[value] = points
        terms = ["0"]
        for family, values in families.items():
            name = f"{family}{n}"
            parameters |= {f"{name}_values": list(values), f"{name}_points": list(values.values())}
            table = f"{{{name}_values:Array(String)}}, {{{name}_points:Array(Int32)}}, toInt32(0)"
            if family in _ONE_OF:
                terms.append(f"transform(toString({_ONE_OF[family]}), {table})")
            else:
                terms.append(f"arraySum(each -> transform(each, {table}), {_ANY_OF[family]})")
        cases.append(f"has({{scored{n}:Array(String)}}, {first_signal}), {' + '.join(terms)}")
    return f"multiIf({', '.join(cases)}, 0)" if cases else "0"


def strongest(score: RiskScore) -> list[tuple[str, float]]:
    """The traits that move the odds of failure most, in words, with the factor. The riskiest is first."""
    traits = sorted(score.points, key=lambda trait: (-abs(score.points[trait]), trait))[:_STRONGEST]
    found = []
    for trait in sorted(traits, key=lambda trait: -score.points[trait]):
        family, _, value = trait.partition("=")
        words = _WORDS.get(family, family.replace("_", " "))
        found.append((f"{words}: {value}", math.exp(score.points[trait] / POINTS_PER_LOG_ODDS)))
    return found
