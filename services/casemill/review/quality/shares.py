"""The share of traffic that fails with each code. Nothing here touches the store.

Each is what `estimate` gives if only that code's failures count as such, but all are found in one pass.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from casemill.lib.stats.stratified import UNKNOWN, Part, Rate, Weights, combine, despite_gaps, effective_of
from casemill.review.labeling.public import Drawn, gaps_in, reached
from casemill.review.sampling.public import FrameRow, Size


class CodeShares:
    """`codes` has those of each failed sample. With `sizes`, it is about the requests of their slices alone."""

    def __init__(
        self,
        frames: Sequence[FrameRow],
        draws: Iterable[Drawn],
        codes: Mapping[str, Collection[str]],
        sizes: Sequence[Size] | None = None,
    ) -> None:
        strata = {(frame.frame_id, stratum.name): stratum for frame in frames for stratum in frame.strata}
        worked = reached(draw for draw in draws if (draw.frame_id, draw.stratum) in strata)
        begun, slices = {frame_id for frame_id, _ in worked}, {size.slice for size in sizes or ()}
        requests = Counter({place: stratum.population for place, stratum in strata.items() if sizes is None})
        for size in sizes or ():
            requests[size.frame_id, size.stratum] += size.requests
        self._pools: dict[str, _Pool] = defaultdict(_Pool)
        for place, count in requests.items():
            if place not in strata or place[0] not in begun:
                continue
            pool, found = self._pools[strata[place].pool], worked.get(place, [])
            pool.size += count
            if not found:
                pool.unseen += count
                continue
            own = [draw for draw in found if sizes is None or not slices.isdisjoint(draw.slices)]
            population = strata[place].population
            pool.add(own, codes, population / len(found), population / (len(found) - gaps_in(found)))

    def of(self, code: str) -> Rate:
        rate = partial(self._combined, code)
        return despite_gaps(rate) if any(pool.gaps.total for pool in self._pools.values()) else rate(None)

    def _combined(self, code: str, gaps: bool | None) -> Rate:
        return combine(Part(pool.size, pool.rate(code, gaps), pool.unseen) for pool in self._pools.values())


class _Pool:
    """The labels of one signal's strata, joined across frames and models."""

    def __init__(self) -> None:
        self.size = self.unseen = 0
        self.gaps = Weights()
        # Each twice: as a label weighs beside the gaps, and as it does when it stands in for them too.
        self._passes = [Weights(), Weights()]
        self._failures: list[list[tuple[float, Collection[str]]]] = [[], []]

    def add(self, draws: Sequence[Drawn], codes: Mapping[str, Collection[str]], *weights: float) -> None:
        self.gaps = self.gaps.plus(Weights.of([weights[0]] * gaps_in(draws)))
        passes = sum(draw.passed is True for draw in draws)
        failures = [codes.get(draw.sample_id, ()) for draw in draws if draw.passed is False]
        for which, weight in enumerate(weights):
            self._passes[which] = self._passes[which].plus(Weights.of([weight] * passes))
            self._failures[which] += ((weight, each) for each in failures)

    def rate(self, code: str, gaps: bool | None) -> Rate:
        failures, passes = self._failures[gaps is None], self._passes[gaps is None]
        hits = Weights.of([weight for weight, codes in failures if code in codes])
        misses = Weights.of([weight for weight, codes in failures if code not in codes]).plus(passes)
        if gaps is not None:
            hits, misses = (hits.plus(self.gaps), misses) if gaps else (hits, misses.plus(self.gaps))
        return effective_of(hits, misses).exact() if hits.total or misses.total else UNKNOWN
