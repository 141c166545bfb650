"""How a comparison's measures are written, in the terminal and in the console."""

from collections.abc import Callable
from typing import NamedTuple

from casemill.lib.formatting.money import dollars
from casemill.lib.formatting.shares import percent

Show = Callable[[float], str]


class MeasureFormat(NamedTuple):
    title: str
    show: Show
    change: Show
    better: int = 0
    """1 if more is better, -1 if less is."""


def _percent(share: float) -> str:
    return percent(share, 2) if 0 < share < 0.01 else percent(share).replace(".0%", "%")


def _points(gap: float) -> str:
    return f"{gap * 100:+z.{2 if abs(gap) < 0.01 else 1}f} pt"


def _time(ms: float) -> str:
    return f"{ms:.3g} ms" if ms < 999.5 else f"{ms / 1000:.3g} s" if ms < 999_500 else f"{ms / 1000:,.0f} s"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _signed(show: Show) -> Show:
    return lambda gap: f"{'-' if gap < 0 else '+'}{show(abs(gap))}"


def interval(show: Show, value: float, low: float, high: float) -> str:
    return f"{show(value)} ({show(low)} to {show(high)})"


FORMATS = {
    "error_rate": MeasureFormat("Error rate", _percent, _points, -1),
    "tool_failure_rate": MeasureFormat("Tool failure rate", _percent, _points, -1),
    "p50_latency_ms": MeasureFormat("Median latency", _time, _signed(_time), -1),
    "p95_latency_ms": MeasureFormat("p95 latency", _time, _signed(_time), -1),
    "mean_input_tokens": MeasureFormat("Input tokens a request", _amount, _signed(_amount)),
    "mean_output_tokens": MeasureFormat("Output tokens a request", _amount, _signed(_amount)),
    "mean_cost_usd": MeasureFormat("Cost a request", dollars, _signed(dollars), -1),
    "good_feedback_rate": MeasureFormat("Good feedback", _percent, _points, 1),
    "pass_rate": MeasureFormat("Pass rate", _percent, _points, 1),
}
