"""A request's steps, laid out against its time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from casemill.lib.formatting.steps import nested
from casemill_contracts.api.assembly import StepFacts

_SUMMED = ("input_tokens", "output_tokens", "cost_usd")
_MILLISECOND = timedelta(milliseconds=1)
_THINNEST = 0.4


@dataclass
class Bar:
    position: int
    depth: int
    step: StepFacts
    sums: dict[str, float | None]
    """Its own figures, and those of all steps within it."""
    offset_ms: float | None = None
    """From the start of the request."""
    left: float = 0
    """In percent, like the width."""
    width: float = 0
    inside: int = 0
    fault_inside: bool = False

    @property
    def fault(self) -> str:
        return self.step.error or ("malformed arguments" if self.step.malformed else "")

    @property
    def title(self) -> str:
        return self.step.name or self.step.model or self.step.kind.replace("_", " ")


class Waterfall:
    def __init__(self, steps: Sequence[StepFacts]) -> None:
        self.bars = [
            Bar(at, depth, steps[at], {name: getattr(steps[at], name) for name in _SUMMED})
            for depth, at in nested(steps)
        ]
        self._add_up()
        dated = [(bar, bar.step.started_at) for bar in self.bars if bar.step.started_at]
        began = min((moment for _, moment in dated), default=None)
        self.length_ms = 0.0
        for bar, moment in dated:
            bar.offset_ms = (moment - (began or moment)) / _MILLISECOND
            self.length_ms = max(self.length_ms, bar.offset_ms + (bar.step.duration_ms or 0))
        for bar, _ in dated if self.length_ms > 0 else ():
            bar.width = max(_THINNEST, 100 * (bar.step.duration_ms or 0) / self.length_ms)
            bar.left = min(100 * (bar.offset_ms or 0) / self.length_ms, 100 - bar.width)

    def _add_up(self) -> None:
        around: list[Bar] = []
        for bar in self.bars:
            del around[bar.depth :]
            for outer in around:
                outer.inside += 1
                outer.fault_inside |= bool(bar.fault)
                for name in _SUMMED:
                    if (value := getattr(bar.step, name)) is not None:
                        outer.sums[name] = (outer.sums[name] or 0) + value
            around.append(bar)

    @property
    def causes(self) -> list[Bar]:
        """The steps in which a failure began, the longest first. Those around them only passed it on."""
        failed = (bar for bar in self.bars if bar.fault and not bar.fault_inside)
        return sorted(failed, key=lambda bar: -(bar.step.duration_ms or 0))

    @property
    def distinct_causes(self) -> list[list[Bar]]:
        """Those that are the same failure again, together."""
        alike = defaultdict(list)
        for bar in self.causes:
            alike[bar.step.kind, bar.title, bar.fault].append(bar)
        return list(alike.values())

    @property
    def slowest(self) -> Bar | None:
        """The one of several steps that took most of the time by itself."""
        leaves = [bar for bar in self.bars if not bar.inside and bar.width]
        return next((bar for bar in leaves if bar.width > 50), None) if len(leaves) > 1 else None
