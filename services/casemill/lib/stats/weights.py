"""A weighted share from sums of weights, so that many shares of one sample cost little more than one."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from casemill.lib.stats.intervals import clopper_pearson
from casemill_contracts.estimate import Estimate


class Weights(NamedTuple):
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, weights: Sequence[float]) -> Self:
        return cls(math.fsum(weights), math.fsum(weight * weight for weight in weights))

    def plus(self, other: "Weights") -> "Weights":
        return Weights(self.total + other.total, self.squares + other.squares)


def weighted_share(hits: Weights, misses: Weights, alpha: float = 0.05) -> Estimate:
    """With Clopper-Pearson on the effective count. There must be a hit or a miss."""
    total, squares = hits.plus(misses)
    rate, count = hits.total / total, total**2 / squares
    if 0 < rate < 1:
        variance = (hits.squares * (1 - rate) ** 2 + misses.squares * rate**2) / total**2
        count = min(count, rate * (1 - rate) / variance)
    return Estimate(rate, *clopper_pearson(rate * count, count, alpha))
