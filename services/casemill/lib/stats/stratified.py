"""A rate from a stratified sample, for the whole population or for any part of it."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

from casemill.lib.stats.intervals import clopper_pearson
from casemill_contracts.estimate import Estimate

Rate = Estimate[float | None]
UNKNOWN: Rate = Estimate(None, 0.0, 1.0)
FEW_GAPS = 0.1
"""Up to this share of a sample may lack an outcome without suggesting that the rest was picked."""


class Effective(NamedTuple):
    """A rate, and the size of a simple random sample that would know it as well."""

    rate: float
    labels: float

    def exact(self, alpha: float = 0.05) -> Rate:
        return Estimate(self.rate, *clopper_pearson(self.rate * self.labels, self.labels, alpha))


class Weights(NamedTuple):
    """Sums, so that many shares of one sample cost little more than one."""

    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, weights: Sequence[float]) -> Self:
        return cls(math.fsum(weights), math.fsum(weight * weight for weight in weights))

    def plus(self, other: "Weights") -> "Weights":
        return Weights(self.total + other.total, self.squares + other.squares)


def effective_of(hits: Weights, misses: Weights) -> Effective:
    """The share of hits, with its effective count. There must be a hit or a miss.

    That count is Kish's, or fewer when the rarer outcome sits on the heavier weights. With equal
    weights it is the count itself.
    """
    total, squares = hits.plus(misses)
    rate, count = hits.total / total, total**2 / squares
    if 0 < rate < 1:
        variance = (hits.squares * (1 - rate) ** 2 + misses.squares * rate**2) / total**2
        count = min(count, rate * (1 - rate) / variance)
    return Effective(rate, count)


def effective(observations: Sequence[tuple[float, bool]]) -> Effective:
    """The same from (weight, hit) pairs."""
    hits, misses = ([weight for weight, hit in observations if hit == wanted] for wanted in (True, False))
    return effective_of(Weights.of(hits), Weights.of(misses))


class Part(NamedTuple):
    """A stratum, and what is known of its rate by any method."""

    size: float
    rate: Rate
    unseen: float = 0.0
    """How much of `size` had no chance to be observed, so that `rate` says nothing about it."""


def combine(parts: Iterable[Part]) -> Rate:
    """The size-weighted rate, with the parts' intervals combined by MOVER.

    What was not observed could be anything, so it widens the interval by its whole share. There is
    no estimate while the parts without one hold most of the population.
    """
    total = known = hits = seen_hits = unseen = below = above = 0.0
    for size, known_rate, hidden in parts:
        rate = known_rate.value
        total += size
        if rate is None:
            unseen += size
            continue
        seen = size - hidden
        known += size
        hits += size * rate
        unseen += hidden
        seen_hits += seen * rate
        below += (seen * (rate - known_rate.low)) ** 2
        above += (seen * (known_rate.high - rate)) ** 2
    if not known:
        return UNKNOWN
    low = max((seen_hits - math.sqrt(below)) / total, 0.0)
    high = min((seen_hits + math.sqrt(above) + unseen) / total, 1.0)
    return Estimate(hits / known if 2 * known >= total else None, low, high)


def despite_gaps(rate: Callable[[bool | None], Rate]) -> Rate:
    """A rate whose interval holds whatever the sample's missing outcomes are.

    `rate` takes them all as hits, all as misses, or leaves them out for None. There is no estimate while
    they are more than a few, and make up most of the interval.
    """
    known, worst, best = rate(None), rate(False), rate(True)
    if known.value is None or worst.value is None or best.value is None:
        return Estimate(None, worst.low, best.high)
    low, high = min(worst.low, known.value), max(best.high, known.value)
    return Estimate(
        None if best.value - worst.value > max(FEW_GAPS, (high - low) / 2) else known.value, low, high
    )
