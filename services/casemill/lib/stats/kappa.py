"""Agreement beyond chance. Ratings are category numbers, from 0.

The interval is the posterior's, under a Dirichlet prior that spreads two imagined items over all
patterns of ratings. Unlike a bootstrap or a standard error, it keeps its width when a few items
all agree, which is the usual state of a young queue.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from casemill.lib.stats.shares import Floats

_PRIOR_ITEMS = 2.0
_DRAWS = 4000


class Kappa(NamedTuple):
    tasks: int
    observed: float
    """The raw agreement."""
    kappa: float | None
    """None when every rating is the same, so that chance explains everything."""
    low: float | None
    high: float | None


def cohen(pairs: Sequence[tuple[int, int]], categories: int, *, weighted: bool = False) -> Kappa:
    """For two raters. Weights are linear in the distance between ordered categories."""
    distance = np.abs(np.subtract.outer(np.arange(categories), np.arange(categories)))
    credit = 1 - distance / (categories - 1) if weighted else np.eye(categories)

    def agreements(shares: Floats) -> tuple[Floats, Floats]:
        table = shares.reshape(-1, categories, categories)
        chance = np.einsum("ni,ij,nj->n", table.sum(axis=2), credit, table.sum(axis=1))
        return (table * credit).sum(axis=(1, 2)), chance

    return _estimate(pairs, list(product(range(categories), repeat=2)), agreements)


def fleiss(items: Sequence[Sequence[int]], categories: int) -> Kappa:
    """For the same number of ratings on each item, by any raters."""
    raters = len(items[0])
    patterns = list(combinations_with_replacement(range(categories), raters))
    votes = np.array([np.bincount(pattern, minlength=categories) for pattern in patterns])
    agreeing_pairs = (votes * (votes - 1)).sum(axis=1) / (raters * (raters - 1))

    def agreements(shares: Floats) -> tuple[Floats, Floats]:
        return shares @ agreeing_pairs, ((shares @ votes / raters) ** 2).sum(axis=1)

    return _estimate([tuple(sorted(item)) for item in items], patterns, agreements)


def _estimate(
    items: Sequence[Hashable],
    patterns: Sequence[Hashable],
    agreements: Callable[[Floats], tuple[Floats, Floats]],
) -> Kappa:
    """`agreements` gives observed and chance agreement for each row of the patterns' shares."""
    seen = Counter(items)
    counts = np.array([seen[pattern] for pattern in patterns], dtype=float)
    observed, chance = (float(value[0]) for value in agreements(counts[None] / len(items)))
    if chance > 1 - 1e-12:
        return Kappa(len(items), observed, None, None, None)
    kappa = (observed - chance) / (1 - chance)
    shares = np.random.default_rng(0).dirichlet(counts + _PRIOR_ITEMS / len(patterns), _DRAWS)
    drawn, by_chance = agreements(shares)
    low, high = np.quantile((drawn - by_chance) / (1 - by_chance), [0.025, 0.975])
    return Kappa(len(items), observed, kappa, min(float(low), kappa), max(float(high), kappa))
