"""Quantiles of observations that come in groups, with Woodruff's interval."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from casemill.lib.stats.clustered import ALPHA, Moments
from casemill.lib.stats.intervals import clopper_pearson
from casemill_contracts.estimate import Estimate


class Distribution:
    """Values in narrow bins, each given as its lowest value, its highest and its count."""

    def __init__(self, bins: Iterable[tuple[float, float, int]]) -> None:
        self._bins = sorted(bins)
        self._ends = list(accumulate(count for _, _, count in self._bins))
        self.size = self._ends[-1] if self._ends else 0

    def _nth(self, rank: int) -> float:
        index = bisect_right(self._ends, rank)
        low, high, count = self._bins[index]
        return high - (high - low) * (self._ends[index] - 1 - rank) / max(count - 1, 1)

    def quantile(self, level: float) -> float | None:
        """Between the two nearest values, as NumPy takes it."""
        if not self.size:
            return None
        rank, part = divmod(level * (self.size - 1), 1)
        below = self._nth(int(rank))
        return below + part * (self._nth(int(rank) + 1) - below) if part else below

    def estimate(self, level: float, above: Moments) -> Estimate | None:
        """`above` counts the values above the quantile. The interval of their share is read back as values.

        There is none while the quantile may well lie beyond all values that were seen.
        """
        if (value := self.quantile(level)) is None or not above.x:
            return None
        size = above.measured_size(level)
        if max(level, 1 - level) ** size > ALPHA / 2:
            return None
        low, high = (self.quantile(each) or 0.0 for each in clopper_pearson(level * size, size, ALPHA))
        return Estimate(value, low, high)
