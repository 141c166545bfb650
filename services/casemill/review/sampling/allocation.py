"""Which strata a frame has, and how many draws each gets."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from casemill.platform.settings.sampling import CONTROL, GOOD_FEEDBACK, LOW_RATING, OTHER_SIGNALS
from casemill.review.sampling.bands import Band, in_bands, spread_of
from casemill.review.sampling.learning import History, failure_rate
from casemill.review.sampling.members import Cell
from casemill.review.sampling.tables.frames import Stratum
from casemill_contracts.api.sampling import Risk, RiskScore

K = TypeVar("K", str, tuple[str, Risk])

# Everyone looks for low ratings first. From this share on, keeping them apart hardly widens the interval.
_LOW_RATINGS_APART = 0.01


def allocate(
    cells: Iterable[Cell],
    budget: int,
    floor: int,
    history: History,
    own: Collection[str] = (),
    scores: Sequence[RiskScore] = (),
) -> list[Stratum]:
    """Neyman allocation with a floor. The user's `own` signals stay whole, and apart while the budget has room."""
    by_signal: dict[str, list[Cell]] = defaultdict(list)
    for cell in sorted(cells):
        by_signal[cell.signal].append(cell)
    floor = max(min(floor, budget // 2), 1)
    pools = _pools(by_signal, budget, floor, history, own)
    whole = [
        Band.of(pool, [cell for signal in signals for cell in by_signal[signal]], history)
        for pool, signals in pools.items()
    ]
    bands = {(band.pool, band.risk): band for band in in_bands(whole, budget, floor, scores, own)}
    size = {key: band.size for key, band in bands.items()}
    spread = {key: band.spread for key, band in bands.items()}
    strata = []
    for key, drawn in _apportion(budget, spread, {key: min(floor, size[key]) for key in size}, size).items():
        band, models = bands[key], Counter[str]()
        signals = tuple(sorted(pools[band.pool]))
        for cell in band.cells:
            models[cell.model] += cell.requests
        strata += [
            Stratum(
                pool=signals[0] if band.pool == OTHER_SIGNALS and len(signals) == 1 else band.pool,
                risk=band.risk,
                least_points=band.least_points,
                expected_failure=round(band.failures / band.size, 4) if band.risk else None,
                model=model,
                signals=signals,
                population=population,
                drawn=count,
            )
            for model, (population, count) in _by_model(models, drawn, floor).items()
        ]
    return sorted(strata, key=lambda stratum: (-stratum.population, stratum.name))


def _pools(
    cells: Mapping[str, Sequence[Cell]], budget: int, floor: int, history: History, favoured: Collection[str]
) -> dict[str, list[str]]:
    """The signals of each pool, once those that are too weak to stand alone are merged."""
    sizes = {signal: sum(cell.requests for cell in cells[signal]) for signal in cells}
    failures = {signal: size * failure_rate(signal, history) for signal, size in sizes.items()}
    if sizes.get(LOW_RATING, 0) >= _LOW_RATINGS_APART * sum(sizes.values()):
        favoured = {*favoured, LOW_RATING}
    pools = {signal: [signal] for signal in sizes}
    while True:
        size = {pool: sum(sizes[each] for each in signals) for pool, signals in pools.items()}
        spread = {pool: spread_of(size[pool], sum(failures[each] for each in pools[pool])) for pool in pools}
        least = {pool: min(floor, size[pool]) for pool in pools}
        weakest = _weakest(spread, least, budget, favoured) if sum(size.values()) > budget else None
        if weakest is None:
            return pools
        pools.setdefault(CONTROL if weakest == GOOD_FEEDBACK else OTHER_SIGNALS, []).extend(
            pools.pop(weakest)
        )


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
    budget: int, spread: Mapping[K, float], least: Mapping[K, int], most: Mapping[K, int]
) -> dict[K, int]:
    """Whole counts within bounds, giving each next draw to where it lowers the variance most."""
    counts = dict(least)

    def claim(name: K) -> tuple[float, K]:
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
