"""Rates and means of observations that come in groups, such as the requests of a session."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from scipy.special import stdtrit

from casemill.lib.stats.intervals import clopper_pearson
from casemill_contracts.estimate import Estimate

_ALPHA = 0.05
_FEWEST_GROUPS_FOR_A_MEAN = 10


class Moments(NamedTuple):
    """Sums over groups, where x counts a group's observations and y adds up their values."""

    groups: float
    x: float
    y: float
    xx: float
    xy: float
    yy: float

    @classmethod
    def of(cls, groups: Iterable[tuple[float, float]]) -> "Moments":
        terms = ((1, x, y, x * x, x * y, y * y) for x, y in groups)
        return cls(*map(sum, zip((0,) * 6, *terms, strict=True)))

    @property
    def _variance(self) -> float:
        ratio = self.y / self.x
        squares = max(0.0, self.yy - 2 * ratio * self.xy + ratio**2 * self.xx)
        return squares / self.x**2 * self.groups / max(1, self.groups - 1)

    def rate(self) -> Estimate | None:
        """The exact interval on the effective size, which is never more than one for each group."""
        if not self.groups:
            return None
        share, size = min(1.0, self.y / self.x), self.x**2 / self.xx
        if self._variance > 1e-15:
            size = min(size, share * (1 - share) / self._variance)
        return Estimate(share, *clopper_pearson(share * size, size, _ALPHA))

    def mean(self) -> Estimate | None:
        if self.groups < _FEWEST_GROUPS_FOR_A_MEAN:
            return None
        reach = float(stdtrit(self.groups - 1, 1 - _ALPHA / 2)) * math.sqrt(self._variance)
        return Estimate(self.y / self.x, max(0.0, self.y / self.x - reach), self.y / self.x + reach)
