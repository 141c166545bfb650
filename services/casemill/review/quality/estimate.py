"""From labelled draws to the pass rate of all traffic, or of a slice of it. Nothing here touches the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from casemill.lib.stats.powered import Scored, powered_rate
from casemill.lib.stats.stratified import Part, Rate, combine
from casemill.review.judges.public import Judged
from casemill.review.quality.labelled import Drawn
from casemill.review.sampling.public import FrameRow, Size, Slice

OVERALL: Slice = ("", "")


class SliceEstimate(NamedTuple):
    rate: Rate
    sources: Counter[str]
    """The labels behind it, by source."""
    requests: int
    covered: int
    """How many of the requests are in frames that have a label. The rate speaks for these."""
    judged: int
    """How many requests a judge has scored in the strata that have a label."""


def window_of(frame: FrameRow) -> Slice:
    return "window", f"{frame.window_start:%Y-%m-%dT%H:%M:%SZ}"


def estimate(
    frames: Sequence[FrameRow],
    draws: Iterable[Drawn],
    sizes: Iterable[Size] = (),
    judged: Judged | None = None,
) -> dict[Slice, SliceEstimate]:
    """The rate overall, in each window, and in each slice that `sizes` describes.

    A label stands for its stratum's requests divided by its stratum's labels. Strata of the same
    pool are joined across frames and models before their interval is taken, because intervals on
    many handfuls of labels do not add up to a true one. A judge's scores narrow it, and never
    stand in for a label.
    """
    windows = {frame.frame_id: window_of(frame) for frame in frames}
    strata = {(frame.frame_id, stratum.name): stratum for frame in frames for stratum in frame.strata}
    by_stratum = defaultdict(list)
    for draw in draws:
        by_stratum[draw.frame_id, draw.stratum].append(draw)
    labelled = {place: found for place in strata if (found := _in_turn(by_stratum[place]))}
    begun = {frame_id for frame_id, _ in labelled}

    slices: dict[Slice, _Tally] = defaultdict(_Tally, {OVERALL: _Tally()})
    whole = (
        Size(slice_, frame_id, name, stratum.population)
        for (frame_id, name), stratum in strata.items()
        for slice_ in (OVERALL, windows[frame_id])
    )
    for slice_, frame_id, name, requests in (*whole, *sizes):
        if stratum := strata.get((frame_id, name)):
            tally = slices[slice_]
            tally.requests += requests
            if frame_id in begun:
                tally.sizes[stratum.pool] += requests
                tally.unseen[stratum.pool] += 0 if (frame_id, name) in labelled else requests
    scores, verdicts = judged or ((), {})
    scored = {(each.frame_id, each.stratum): each.judged for each in scores if each.slice == OVERALL}
    for each in scores:
        if (place := (each.frame_id, each.stratum)) in labelled:
            pool, weight = strata[place].pool, strata[place].population / scored[place]
            within = {OVERALL, windows[each.frame_id]} if each.slice == OVERALL else {each.slice}
            for tally in (slices[slice_] for slice_ in slices.keys() & within):
                tally.judged += each.judged
                tally.decided[pool] += weight * each.decided
                tally.liked[pool] += weight * each.passed
    for place, found in labelled.items():
        pool, weight = strata[place].pool, strata[place].population / len(found)
        fraction = min(len(found) / scored.get(place, 1), 1)
        for draw in found:
            label = _Label(weight, bool(draw.passed), verdicts.get(draw.sample_id), fraction)
            for slice_ in slices.keys() & {OVERALL, windows[draw.frame_id], *draw.slices}:
                slices[slice_].labels[pool].append(label)
                slices[slice_].sources[draw.source] += 1
    return {slice_: tally.estimate() for slice_, tally in slices.items()}


class _Label(NamedTuple):
    weight: float
    passed: bool
    verdict: bool | None
    fraction: float


class _Tally:
    """One slice's requests and labels, by pool."""

    def __init__(self) -> None:
        self.requests = 0
        self.sizes: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()
        self.labels: dict[str, list[_Label]] = defaultdict(list)
        self.sources: Counter[str] = Counter()
        self.judged = 0
        self.decided: dict[str, float] = defaultdict(float)
        self.liked: dict[str, float] = defaultdict(float)

    def estimate(self) -> SliceEstimate:
        parts = (Part(n, self._rate(pool), self.unseen[pool]) for pool, n in self.sizes.items())
        return SliceEstimate(combine(parts), self.sources, self.requests, self.sizes.total(), self.judged)

    def _rate(self, pool: str) -> Rate:
        mean = self.liked[pool] / (self.decided[pool] or 1)
        return powered_rate(
            [
                Scored(weight, passed, 0 if verdict is None else verdict - mean, fraction)
                for weight, passed, verdict, fraction in self.labels[pool]
            ]
        )


def _in_turn(draws: Sequence[Drawn]) -> list[Drawn]:
    """A stratum's labelled draws, without those that were hurried past where the queue has got to.

    Samples are picked out because they look wrong, so counting them early would count failures first.
    """
    ordinary = [draw for draw in draws if not draw.hurried]
    labelled = [draw for draw in draws if draw.passed is not None]
    if all(draw.passed is not None for draw in ordinary):
        return labelled
    reached = max((draw.position for draw in ordinary if draw.passed is not None), default=-1.0)
    return [draw for draw in labelled if draw.position <= reached]
