"""The signals that place a request in a stratum, as SQL over `requests` and its `feedback` map."""

from collections.abc import Iterable
from typing import Any

from casemill.platform.settings.sampling import GOOD_FEEDBACK, LOW_RATING, SamplingSettings
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import (
    BAD_FEEDBACK,
    HANDOFF,
    SAFETY_BLOCK,
    SCORE,
    THRESHOLD,
    TOOL_FAILURE,
    conditions_sql,
    feedback_of,
    reported,
)

# In order of precedence.
_BUILT_IN = {
    "safety_block": SAFETY_BLOCK,
    "error": "error IS NOT NULL",
    LOW_RATING: BAD_FEEDBACK,
    "complaint": reported("complaint"),
    "handoff": HANDOFF,
    "tool_failure": TOOL_FAILURE,
    "retry": reported("retry"),
    "edit": reported("edit"),
    "judged_failing": "mapContains(feedback, 'judge') AND feedback['judge'] < 0.3",
    "uncertain_judge": "feedback['judge'] BETWEEN 0.3 AND 0.7",
    "slow": "latency_ms > slow_ms",
    "rare_language": "has(rare_languages, language)",
    GOOD_FEEDBACK: f"{SCORE} >= {THRESHOLD}",
}

NORMS = """
    greatest(quantileExactLow(0.98)(latency_ms), 2 * quantileExactLow(0.5)(latency_ms)) AS slow_ms,
    mapKeys(mapFilter((name, requests) -> name != '' AND requests < 0.02 * count(),
                      sumMap(map(CAST(language, 'String'), toUInt64(1))))) AS rare_languages
"""
"""What is slow and what is rare among a window's requests."""


def signals_sql(context: Context, policy: SamplingSettings, parameters: dict[str, Any]) -> str:
    """SQL for the list of a request's signals. It also needs the columns of `NORMS`."""
    tests = {
        name: conditions_sql(context, conditions, parameters) for name, conditions in policy.strata.items()
    }
    tests |= {name: test for name, test in _BUILT_IN.items() if name not in tests}
    parameters["signal_names"] = list(tests)
    shown = ", ".join(f"ifNull({test}, 0)" for test in tests.values())
    return f"arrayFilter((name, shown) -> shown, {{signal_names:Array(String)}}, [{shown}])"


def signals_of(context: Context, trace_keys: Iterable[str]) -> dict[str, list[str]]:
    """The signals of single requests. Outside a window, none is slow or rare."""
    parameters: dict[str, Any] = {}
    scope = "trace_key IN {keys:Array(String)}"
    sql = f"""
        WITH inf AS slow_ms, emptyArrayString() AS rare_languages
        SELECT trace_key, {signals_sql(context, context.settings.sampling, parameters)} AS signals
        FROM requests LEFT JOIN ({feedback_of(scope)}) AS given USING trace_key WHERE {scope}
    """
    return context.store.lookup(sql, trace_keys, **parameters)
