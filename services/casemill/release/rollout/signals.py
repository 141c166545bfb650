"""What a canary is compared on, and how much worse each may be unless the policy says otherwise."""

from typing import Literal, NamedTuple

from casemill_contracts.policy import CanaryPolicy


class Signal(NamedTuple):
    title: str
    better: int
    """1 if more is better, -1 if less is, and 0 if neither."""
    margin: float | None = None
    unit: Literal["share", "amount"] = "share"


# One stuck call can move mean latency at will, and a change of price was known at the gate: neither is judged.
SIGNALS = {
    "pass_rate": Signal("Pass rate, from labels", 1, 0.1),
    "task_success": Signal("Task success, where reported", 1, 0.1),
    "rating": Signal("Rating, where given", 1, 0.1),
    "error": Signal("Errors", -1, 0.02),
    "refusal": Signal("Refusals", -1, 0.03),
    "tool_failure": Signal("Tool failures", -1, 0.05),
    "handoff": Signal("Handoffs", -1, 0.05),
    "latency_ms": Signal("Mean latency, ms", -1, None, "amount"),
    "p50_latency_ms": Signal("Median latency, ms", -1, 0.25, "amount"),
    "p95_latency_ms": Signal("p95 latency, ms", -1, 0.5, "amount"),
    "output_tokens": Signal("Output tokens per request", 0, None, "amount"),
    "tokens": Signal("Tokens per session", -1, None, "amount"),
    "request_cost": Signal("Cost per request", -1, None, "amount"),
    "cost": Signal("Cost per session", -1, None, "amount"),
}
LATENCY_QUANTILES = {"p50_latency_ms": 0.5, "p95_latency_ms": 0.95}


def margins_of(policy: CanaryPolicy) -> dict[str, float]:
    chosen: dict[str, float | None] = {name: signal.margin for name, signal in SIGNALS.items()}
    chosen.update(policy.margins.items())
    return {name: margin for name, margin in chosen.items() if margin is not None}
