"""Which strata a frame has, and how many draws each gets."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from casemill.platform.settings.sampling import CONTROL, GOOD_FEEDBACK, LOW_RATING, OTHER_SIGNALS
from casemill.review.sampling.members import Cell
from casemill.review.sampling.tables.frames import Stratum

History = Mapping[str, tuple[int, int]]
"""For each signal, how many of its earlier samples failed, and how many were labelled."""

_PRIOR_LABELS = 10
_PRIOR_FAILURE = {CONTROL: 0.1, GOOD_FEEDBACK: 0.05}
_PRIOR_FAILURE_WITH_SIGNAL = 0.4
# A stratum that has always passed, or always failed, may stop doing so.
_LEAST_RATE = 0.02
# Everyone looks for low ratings first. From this share on, keeping them apart hardly widens the interval.
_LOW_RATINGS_APART = 0.01


def allocate(
    cells: Iterable[Cell], budget: int, floor: int, history: History, favoured: Collection[str] = ()
) -> list[Stratum]:
    """Neyman allocation with a floor. `favoured` signals stay apart for as long as the budget has room."""
    models: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        models[cell.signal][cell.model] += cell.requests
    sizes = {signal: models[signal].total() for signal in sorted(models)}
    failures = {signal: size * _failure_rate(signal, history) for signal, size in sizes.items()}
    if sizes.get(LOW_RATING, 0) >= _LOW_RATINGS_APART * sum(sizes.values()):
        favoured = {*favoured, LOW_RATING}
    floor = max(min(floor, budget // 2), 1)
    pools = {signal: [signal] for signal in sizes}
    while True:
        size = {pool: sum(sizes[each] for each in signals) for pool, signals in pools.items()}
        spread = {pool: _spread(size[pool], sum(failures[each] for each in pools[pool])) for pool in pools}
        least = {pool: min(floor, size[pool]) for pool in pools}
        weakest = _weakest(spread, least, budget, favoured) if sum(size.values()) > budget else None
        if weakest is None:
            break
        pools.setdefault(CONTROL if weakest == GOOD_FEEDBACK else OTHER_SIGNALS, []).extend(
            pools.pop(weakest)
        )
    strata = []
    for pool, drawn in _apportion(budget, spread, least, size).items():
        signals = tuple(sorted(pools[pool]))
        name = signals[0] if pool == OTHER_SIGNALS and len(signals) == 1 else pool
        parts = _by_model(sum((models[signal] for signal in signals), Counter[str]()), drawn, floor)
        strata += [
            Stratum(pool=name, model=model, signals=signals, population=population, drawn=count)
            for model, (population, count) in parts.items()
        ]
    return sorted(strata, key=lambda stratum: (-stratum.population, stratum.name))


def _failure_rate(signal: str, history: History) -> float:
    failed, labelled = history.get(signal, (0, 0))
    prior = _PRIOR_FAILURE.get(signal, _PRIOR_FAILURE_WITH_SIGNAL)
    return (failed + prior * _PRIOR_LABELS) / (labelled + _PRIOR_LABELS)


def _spread(size: int, failures: float) -> float:
    """Size times standard deviation, to which Neyman allocation is proportional."""
    rate = min(max(failures / size, _LEAST_RATE), 1 - _LEAST_RATE)
    return size * math.sqrt(rate * (1 - rate))


def _weakest(
    spread: Mapping[str, float], least: Mapping[str, int], budget: int, favoured: Collection[str]
) -> str | None:
    """The pool to merge next: one that does not earn its floor, or any while the floors do not fit."""
    total = sum(spread.values())
    mergeable = [pool for pool in spread if pool not in (CONTROL, OTHER_SIGNALS)]
    weak = [
        pool for pool in mergeable if pool not in favoured and budget * spread[pool] / total < least[pool]
    ]
    if not weak and sum(least.values()) > budget:
        weak = mergeable
    return min(weak, key=lambda pool: (pool in favoured, spread[pool], pool), default=None)


def _apportion(
    budget: int, spread: Mapping[str, float], least: Mapping[str, int], most: Mapping[str, int]
) -> dict[str, int]:
    """Whole counts within bounds, giving each next draw to where it lowers the variance most."""
    counts = dict(least)

    def claim(name: str) -> tuple[float, str]:
        return -(spread[name] ** 2) / (counts[name] * (counts[name] + 1)), name

    claims = sorted(claim(name) for name in counts if counts[name] < most[name])
    for _ in range(min(budget, sum(most.values())) - sum(counts.values())):
        _, name = heapq.heappop(claims)
        counts[name] += 1
        if counts[name] < most[name]:
            heapq.heappush(claims, claim(name))
    return counts


def _by_model(models: Counter[str], drawn: int, floor: int) -> dict[str, tuple[int, int]]:
    """The population and draws of each model that earns the floor, and of the rest under an empty name."""
    total = models.total()
    largest = sorted(models, key=lambda model: (-models[model], model))
    sizes = {model: models[model] for model in largest if model and drawn * models[model] >= floor * total}
    rest = total - sum(sizes.values())
    if sizes and 0 < drawn * rest < floor * total:
        rest += sizes.popitem()[1]
    if rest:
        sizes[""] = rest
    if len(sizes) == 1:
        return {"": (total, drawn)}
    counts = _apportion(drawn, sizes, dict.fromkeys(sizes, floor), sizes)
    return {model: (size, counts[model]) for model, size in sizes.items()}
