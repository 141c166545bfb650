"""An alert's requests in the filter language, and the console's addresses for them."""

import math
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from casemill_contracts.api.drift import AlertEvidence, AlertFilter
from casemill_contracts.conditions import Condition, equals, of_slice

_BASELINE = timedelta(hours=1), timedelta(days=2)
"""An incident is compared with twice its length of time before it, within these bounds."""

_FLAGS = {
    "refusal": "refused",
    "repetition": "repetitive",
    "citation": "cited",
    "safety_block": "any_safety_block",
    "personal_data": "personal_data",
    "friction": "friction",
}
_RATES = {
    "error": ("error=*", "error!=*"),
    "invalid_json": ("json_valid=false", "json_valid=true"),
    "cache_hit": ("cached_tokens>0", "cached_tokens=0"),
    "low_rating": ("low_rating=true", "low_rating=false"),
} | {signal: (f"{field}=true", f"{field}=false") for signal, field in _FLAGS.items()}
"""The condition that shows a rise, and the one that shows a fall."""
_CALLS = {"tool_failure": "failed_tool", "tool_arguments": "malformed_tool"}
_MIXES = {"language": "language", "tool_mix": "tool", "finish_reason": "finish_reason"}
_SIZES = {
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
        tools = (each.removeprefix("tool=") for each in alert.slices if each.startswith("tool="))
        return (equals(_CALLS[name], next(tools, "*") if alert.cause == "within" else "*"),)
    if name in _MIXES:
        field = _MIXES[name]
        lacking = f"{field}=*", str(Condition(field, "", "!=", alert.category))
        return (equals(field, alert.category),) if rising else lacking
    if name in _SIZES:
        field, *counted = _SIZES[name]
        # Nearer to the new level than to the old, on the log scale on which sizes are compared.
        between = float(f"{math.sqrt(before * after) or (before + after) / 2:.3g}")
        return str(Condition(field, "", ">=" if rising else "<=", between)), *counted
    return () if name == "volume" and rising else None


def filter_of(alert: AlertEvidence) -> AlertFilter:
    shortest, longest = _BASELINE
    baseline = min(max(2 * (alert.judged_until - alert.began_at), shortest), longest)
    return AlertFilter(
        traffic=(f"origin={alert.origin}", *map(of_slice, alert.slices)),
        showing=_showing(alert),
        before=max(alert.began_at - baseline, datetime.fromtimestamp(0, UTC)),
        since=alert.began_at,
        until=alert.judged_until,
    )


def _path(page: str, where: tuple[str, ...], **times: datetime) -> str:
    written = {name: moment.isoformat().replace("+00:00", "Z") for name, moment in times.items()}
    return f"{page}?{urlencode({**written, 'where': where}, doseq=True)}"


def requests_path(found: AlertFilter) -> str:
    return _path("/requests", found.where, since=found.since, until=found.until)


def compare_path(found: AlertFilter) -> str:
    return _path("/compare", found.traffic, since=found.before, at=found.since, until=found.until)
