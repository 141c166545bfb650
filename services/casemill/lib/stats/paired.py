"""Comparing two configurations on the same cases.

A gain is a case that only the candidate passes, and a loss one that only the baseline passes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from casemill.lib.stats.intervals import Interval, clopper_pearson


class Pairs(NamedTuple):
    """Counts of cases. They are fractional where attempts disagree, or when they are effective counts."""

    n: float
    gain: float
    loss: float

    @property
    def difference(self) -> float:
        return (self.gain - self.loss) / self.n


def total(groups: Sequence[Pairs]) -> Pairs:
    return Pairs(*map(sum, zip(Pairs(0, 0, 0), *groups, strict=True)))


def effective_size(sizes: Sequence[float]) -> float:
    """How many independent cases some groups are worth, if the cases of a group always agree (Kish)."""
    return sum(sizes) ** 2 / sum(size**2 for size in sizes) if sizes else 0.0


def effective(groups: Sequence[Pairs]) -> Pairs:
    """The counts, scaled down to as many independent cases as the groups are worth.

    An estimated correlation would be zero whenever few cases differ, so the worst is assumed. The
    size shrinks further if the differences lie mostly in large groups.
    """
    pooled = total(groups)
    size = effective_size([group.n for group in groups])
    as_independent = pooled.gain + pooled.loss - pooled.n * pooled.difference**2
    by_group = sum((group.gain - group.loss - group.n * pooled.difference) ** 2 for group in groups)
    if by_group > as_independent + 1e-9 * pooled.n:
        size = min(size, pooled.n * as_independent / by_group)
    return Pairs(*(count * (size / pooled.n) for count in pooled))


def null_variance(gain_rate: Any, loss_rate: Any, difference: float) -> Any:
    """One case's variance at the likeliest rates that have this difference (Tango, 1998). Takes arrays."""
    linear = (2 - gain_rate + loss_rate) * difference - gain_rate - loss_rate
    root = np.sqrt(np.maximum(linear**2 + 8 * loss_rate * difference * (1 - difference), 0))
    return np.maximum((root - linear) / 2 + difference * (1 - difference), 0)


def tango(pairs: Pairs, alpha: float) -> Interval:
    """The differences that Tango's score test does not reject."""
    return Interval(_tango_low(pairs, alpha), -_tango_low(Pairs(pairs.n, pairs.loss, pairs.gain), alpha))


def _tango_low(pairs: Pairs, alpha: float) -> float:
    def excess(difference: float) -> float:
        variance = null_variance(pairs.gain / pairs.n, pairs.loss / pairs.n, difference) / pairs.n
        return float(pairs.difference - difference + scipy.special.ndtri(alpha / 2) * np.sqrt(variance))

    # The variance can vanish at the estimate itself, which would be a second root.
    below = pairs.difference - 1e-12
    return float(scipy.optimize.brentq(excess, -1, below, xtol=1e-14)) if below > -1 else -1.0


def exact(pairs: Pairs, alpha: float) -> Interval:
    """Clopper-Pearson bounds on the gain and loss rates, with alpha/4 on each of their four sides."""
    gain, loss = (clopper_pearson(count, pairs.n, alpha / 2) for count in (pairs.gain, pairs.loss))
    return Interval(gain.low - loss.high, gain.high - loss.low)


INTERVALS = {"tango": tango, "exact": exact}


def mcnemar(pairs: Pairs) -> float:
    """The exact two-sided p-value for gains and losses being equally likely."""
    fewer, more = sorted((pairs.gain, pairs.loss))
    return min(1.0, 2 * float(scipy.special.betainc(more, fewer + 1, 0.5))) if more else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted for being one family, in their own order."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
