"""What either path reports of a move: its levels, its slice and its headline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from casemill.lib.stats.intervals import clopper_pearson
from casemill.traffic.drift.signals import SIGNALS, Cell, Signal
from casemill_contracts.api.drift import DriftPath, RelatedMove, SignalLevel

_CLEARLY_BETTER = 6.0
"""By how much a slice's squared score must beat that of all traffic."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What either path knows of an incident. The rest of an alert is read from the requests."""

    cell: Cell
    """What moved, in the slice that explains it."""
    before: SignalLevel
    after: SignalLevel
    """A count is of a window on the hourly path, and of a minute on the fast one."""
    start: datetime
    end: datetime
    """The time that `after` covers."""
    path: DriftPath = "hourly"
    overlaps: tuple[str, ...] = ()
    """The fast path measures where these meet the slice. The hourly one measures in the whole slice."""
    cause: Literal["within", "mix"] = "within"
    silent: bool = False
    also: tuple[RelatedMove, ...] = ()
    topic_buckets: tuple[str, ...] = ()

    def summary(self, words: Sequence[str], slice_: str) -> str:
        signal, place = SIGNALS[self.cell.signal], slice_ or "all traffic"
        before, after = self.before.value, self.after.value
        if self.overlaps and self.cause == "within":
            place += (" and " if self.path == "fast" else ", mostly in ") + " and ".join(self.overlaps)
        if self.silent:
            usual = f"{signal.figure(before)} a {'minute' if self.path == 'fast' else 'window'}"
            return f"Silent source: no requests in {place}, where {usual} are usual"
        if signal.kind == "never":
            return f"{signal.title} in {place}"
        what = f"Mentions of “{', '.join(words[:4])}”" if words else signal.named(self.cell.category)
        move = f"{'rose' if after > before else 'fell'} from {signal.figure(before)} to {signal.show(after)}"
        if self.cause == "mix":
            return f"{what} {move} overall, because the share of {place} changed"
        return f"{what} {move} in {place}"


def narrowest(scores: Mapping[str, float]) -> str:
    """The slice that explains a move, given each one's score in the move's direction.

    A move confined to a slice scores highest there: wider slices dilute it, and narrower ones miss
    part of it. A move that is everywhere scores highest in all traffic.
    """
    best = max(sorted(scores), key=lambda name: scores[name])
    return best if scores[best] ** 2 > max(scores.get("", 0), 0) ** 2 + _CLEARLY_BETTER else ""


def level(signal: Signal, mean: float, trials: float, variance: float, design_effect: float) -> SignalLevel:
    """A mean on the signal's own scale, as people know it. `variance` is that of the mean."""
    if signal.kind == "size":
        low, high = mean - 1.96 * variance**0.5, mean + 1.96 * variance**0.5
    else:
        effective = trials / design_effect
        low, high = clopper_pearson(mean * effective, effective) if effective else (mean, mean)
    count = mean * trials if signal.kind in ("count", "never") else trials
    value, low, high = (float(f"{signal.natural(each):.6g}") for each in (mean, low, high))
    return SignalLevel(value=value, low=low, high=high, count=round(count))
