"""From labelled draws to the pass rate of all traffic, or of a slice of it. Nothing here touches the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from casemill.lib.stats.powered import Scored, powered_rate
from casemill.lib.stats.stratified import Part, Rate, combine, despite_gaps
from casemill.review.judges.public import Judged
from casemill.review.labeling.public import Drawn, ahead_of_turn, reached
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
    gaps: int
    ahead: int


def window_of(frame: FrameRow) -> Slice:
    return "window", f"{frame.window_start:%Y-%m-%dT%H:%M:%SZ}"


def estimate(
    frames: Sequence[FrameRow],
    draws: Sequence[Drawn],
    sizes: Iterable[Size] = (),
    judged: Judged | None = None,
) -> dict[Slice, SliceEstimate]:
    """The rate overall, in each window, and in each slice that `sizes` describes.

    A draw stands for its stratum's requests divided by the draws reached there. Strata of the same
    pool are joined across frames and models before their interval is taken, because intervals on
    many handfuls of labels do not add up to a true one. A judge's scores narrow it, and never
    stand in for a label.
    """
    windows = {frame.frame_id: window_of(frame) for frame in frames}
    strata = {(frame.frame_id, stratum.name): stratum for frame in frames for stratum in frame.strata}
    draws = [draw for draw in draws if (draw.frame_id, draw.stratum) in strata]
    labelled = reached(draws)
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

    def tallies(draw: Drawn) -> list[_Tally]:
        return [slices[each] for each in slices.keys() & {OVERALL, windows[draw.frame_id], *draw.slices}]

    for place, found in labelled.items():
        pool, weight = strata[place].pool, strata[place].population / len(found)
        fraction = min(len(found) / scored.get(place, 1), 1)
        answered = sum(draw.passed is not None for draw in found) / len(found)
        for draw in found:
            label = _Label(weight, draw.passed, verdicts.get(draw.sample_id), fraction, answered)
            for tally in tallies(draw):
                tally.add(pool, label, draw.source)
    for tally in (tally for draw in ahead_of_turn(draws, labelled) for tally in tallies(draw)):
        tally.ahead += 1
    return {slice_: tally.estimate() for slice_, tally in slices.items()}


class _Label(NamedTuple):
    weight: float
    passed: bool | None
    """None is a gap."""
    verdict: bool | None
    fraction: float
    answered: float
    """The share of its stratum's reached draws that have a label."""


class _Tally:
    """One slice's requests and labels, by pool."""

    def __init__(self) -> None:
        self.requests = 0
        self.sizes: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()
        self.labels: dict[str, list[_Label]] = defaultdict(list)
        self.sources: Counter[str] = Counter()
        self.judged = self.gaps = self.ahead = 0
        self.decided: dict[str, float] = defaultdict(float)
        self.liked: dict[str, float] = defaultdict(float)

    def add(self, pool: str, label: _Label, source: str) -> None:
        self.labels[pool].append(label)
        if label.passed is None:
            self.gaps += 1
        else:
            self.sources[source] += 1

    def estimate(self) -> SliceEstimate:
        rate = despite_gaps(self._combined) if self.gaps else self._combined(None)
        covered = self.sizes.total()
        return SliceEstimate(rate, self.sources, self.requests, covered, self.judged, self.gaps, self.ahead)

    def _combined(self, gaps: bool | None) -> Rate:
        return combine(Part(n, self._rate(pool, gaps), self.unseen[pool]) for pool, n in self.sizes.items())

    def _rate(self, pool: str, gaps: bool | None) -> Rate:
        mean, scored = self.liked[pool] / (self.decided[pool] or 1), []
        for weight, passed, verdict, fraction, answered in self.labels[pool]:
            if (outcome := gaps if passed is None else passed) is not None:
                share, lean = answered if gaps is None else 1, 0 if verdict is None else verdict - mean
                scored.append(Scored(weight / share, outcome, lean, fraction * share))
        return powered_rate(scored)
