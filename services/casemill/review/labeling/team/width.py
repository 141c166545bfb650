"""How many labels an interval of a chosen width takes. Nothing here touches the store."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from casemill.lib.stats.intervals import clopper_pearson
from casemill.lib.stats.stratified import Part, combine
from casemill_contracts.estimate import Estimate

_MOST = 10**7


class Pool(NamedTuple):
    """The draws of one signal's strata. A draw's weight is the number of requests that it stands for."""

    draws: int
    weight: float
    squared_weight: float
    labels: int
    passes: int


def labels_to_width(pools: Sequence[Pool], width: float) -> int | None:
    """How many more, if they fall on the pools as the draws do, and pass as often as the labels so far.

    Rates are drawn towards a half, the worst case, so that a few lucky labels do not promise too much.
    """
    if not pools:
        return None
    draws, labels = sum(pool.draws for pool in pools), sum(pool.labels for pool in pools)
    overall = (sum(pool.passes for pool in pools) + 1) / (labels + 2)

    def part(pool: Pool, total: int) -> Part:
        rate = (pool.passes + overall) / (pool.labels + 1)
        effective = total / draws * pool.weight**2 / pool.squared_weight
        return Part(pool.weight, Estimate(rate, *clopper_pearson(rate * effective, effective)))

    def suffices(total: int) -> bool:
        rate = combine(part(pool, total) for pool in pools)
        return total > 0 and rate.high - rate.low <= width

    return bisect_left(range(labels, _MOST), True, key=suffices)
