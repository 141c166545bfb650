"""Sums over sessions, period by period, so that a canary is compared only with production at the same time.

A rollout raises the canary's share in steps. Simply pooled, a bad hour for everyone would count against
whichever version had more of its sessions then.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casemill.lib.stats.clustered import Moments
from casemill.lib.stats.intervals import clopper_pearson
from casemill_contracts.estimate import Estimate

PERIOD_SECONDS = 900
BINS_PER_E, BINS = 100, 1700
"""Latencies are counted in bins 1% wide, `floor(BINS_PER_E * log(1 + ms))`. The last begins at six hours."""
NOTHING = Moments(0, 0, 0, 0, 0, 0)
_FEWEST_IN_A_PERIOD = 200


@dataclass(frozen=True)
class Sums:
    """Of one version's sessions."""

    moments: Mapping[str, Moments] = field(default_factory=dict)
    """By signal. `sessions` counts each session once."""
    latencies: NDArray[np.float64] = field(default_factory=lambda: np.zeros(BINS))
    slices: Mapping[str, float] = field(default_factory=dict)
    """Sessions by `dimension=value`."""

    def __getitem__(self, signal: str) -> Moments:
        return self.moments.get(signal, NOTHING)

    @property
    def sessions(self) -> int:
        return round(self["sessions"].groups)

    def latency(self, level: float, alpha: float) -> Estimate | None:
        """A quantile, bounded by order statistics as if a session's requests were all equally slow."""
        timed = self["latency_ms"]
        if not timed.groups:
            return None
        size = timed.x**2 / timed.xx
        low, high = clopper_pearson(level * size, size, alpha)
        if high > 1 - 1 / size:  # even the slowest request is no upper bound yet
            return None
        running = np.cumsum(self.latencies)
        bins = np.searchsorted(running, np.array([level, low, high]) * running[-1])
        edges = (bins + np.array([0.5, 0, 1])) * (bins > 0)  # spans without a duration are all exactly zero
        return Estimate(*np.expm1(edges / BINS_PER_E).tolist())


class Pair(NamedTuple):
    production: Sums
    canary: Sums

    @property
    def sessions(self) -> int:
        return self.production.sessions + self.canary.sessions


def total(parts: Iterable[Sums], weights: Iterable[float] | None = None) -> Sums:
    weighted = list(zip(parts, weights, strict=True)) if weights else [(part, 1.0) for part in parts]
    slices: dict[str, float] = defaultdict(float)
    for part, weight in weighted:
        for name, count in part.slices.items():
            slices[name] += count * weight
    names = {name for part, _ in weighted for name in part.moments}
    return Sums(
        {name: Moments.total((part[name], weight) for part, weight in weighted) for name in names},
        sum((part.latencies * weight for part, weight in weighted), np.zeros(BINS)),
        slices,
    )


def concurrent(periods: Sequence[Pair]) -> Pair:
    """Both versions, weighted to the same mix of periods. One that only one version served drops out."""
    shared = [each for each in _joined(periods) if each.production.sessions and each.canary.sessions]
    information = [each.production.sessions * each.canary.sessions / each.sessions for each in shared]

    def weighted(parts: list[Sums]) -> Sums:
        # The weights average 1, so that counts stay counts.
        scale = sum(part.sessions for part in parts) / (sum(information) or 1)
        return total(parts, [scale * i / part.sessions for i, part in zip(information, parts, strict=True)])

    return Pair(weighted([each.production for each in shared]), weighted([each.canary for each in shared]))


def _joined(periods: Sequence[Pair]) -> list[Pair]:
    """With little traffic a period would seldom hold both versions, so it takes in the next ones."""
    runs: list[list[Pair]] = []
    sessions = _FEWEST_IN_A_PERIOD
    for period in periods:
        if sessions >= _FEWEST_IN_A_PERIOD:
            runs.append([])
            sessions = 0
        runs[-1].append(period)
        sessions += period.sessions
    return [run[0] if len(run) == 1 else Pair(*map(total, zip(*run, strict=True))) for run in runs]
