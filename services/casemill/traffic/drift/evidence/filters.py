"""An alert's requests in the filter language, and the console's addresses for them."""

import math
from datetime import timedelta

from casemill.platform.db.times import EPOCH
from casemill.platform.web.pages import link
from casemill.traffic.drift.slices import value_of
from casemill_contracts.api.drift import AlertEvidence, AlertFilter
from casemill_contracts.conditions import Condition, of_slice, parse_condition, split_conditions

_BASELINE = timedelta(hours=1), timedelta(days=2)
"""An incident is compared with twice its length of time before it, within these bounds."""

_FLAGS = {
    "refusal": "refused",
    "repetition": "repetitive",
    "citation": "cited",
    "safety_block": "any_safety_block",
    "personal_data": "personal_data",
}
_RATES = {
    "error": ("error=*", "error!=*"),
    "invalid_json": ("json_valid=false", "json_valid=true"),
    "cache_hit": ("cached_tokens>0", "cached_tokens=0"),
    "low_rating": ("feedback=low_score", "feedback=good"),
    "friction": ("feedback=friction", "feedback!=friction"),
} | {signal: (f"{field}=true", f"{field}=false") for signal, field in _FLAGS.items()}
"""The condition that shows a rise, and the one that shows a fall."""
_CALLS = {"tool_failure": "failed_tool", "tool_arguments": "malformed_tool"}
_MIXES = {"language": "language", "tool_mix": "tool", "finish_reason": "finish_reason"}
SIZES = {
    "input_length": ("input_tokens",),
    "input_length_chars": ("input_chars", "input_tokens!=*"),
    "output_length": ("output_tokens", "error!=*"),
    "output_length_chars": ("output_chars", "error!=*", "output_tokens!=*"),
    "latency": ("latency_ms",),
    "first_token": ("first_token_ms",),
    "cost": ("cost_usd", "error!=*"),
}
"""The field, and the conditions under which the signal counts it."""


def _showing(alert: AlertEvidence) -> tuple[str, ...] | None:
    name, before, after = alert.signal, alert.before.value, alert.after.value
    rising = after > before
    if name in _RATES:
        return (_RATES[name][not rising],)
    if name in _CALLS:
        # In a tool's slice, only the calls of that tool count.
        tool = value_of("tool", alert.slices)
        return (of_slice(f"{_CALLS[name]}={tool}") if tool else f"{_CALLS[name]}=*",)
    if name in _MIXES:
        field = _MIXES[name]
        having = of_slice(f"{field}={alert.category}")
        if not can_be_said(f"{field}={alert.category}"):
            return None
        return (having,) if rising else (f"{field}=*", having.replace("=", "!=", 1))
    if name in SIZES:
        field, *counted = SIZES[name]
        # Nearer to the new level than to the old, on the log scale on which sizes are compared.
        between = float(f"{math.sqrt(before * after) or (before + after) / 2:.3g}")
        return str(Condition(field, "", ">=" if rising else "<=", between)), *counted
    return () if name == "volume" and rising else None


def can_be_said(slice_: str) -> bool:
    """An attribute's name can hold an operator, and a value can be too long."""
    try:
        (condition,) = map(parse_condition, split_conditions([of_slice(slice_)]))
    except ValueError:
        return False
    return str(condition) == of_slice(slice_)


def filter_of(alert: AlertEvidence) -> AlertFilter:
    """From the alert alone. `scope.py` adds what only the requests tell."""
    until, (shortest, longest) = alert.last_seen_at or alert.judged_until, _BASELINE
    baseline = min(max(2 * (until - alert.began_at), shortest), longest)
    said = list(filter(can_be_said, alert.slices))
    return AlertFilter(
        traffic=(f"origin={alert.origin}", *map(of_slice, said)),
        showing=_showing(alert) if len(said) == len(alert.slices) else None,
        before=max(alert.began_at - baseline, EPOCH),
        since=alert.began_at,
        until=until,
    )


def requests_path(alert: AlertEvidence, found: AlertFilter) -> str:
    return link("/requests", **found.listing(with_before=alert.lacks_requests))


def compare_path(found: AlertFilter) -> str:
    return link("/compare", **found.comparison())
