"""From labelled draws to the pass rate of all traffic, or of a slice of it. Nothing here touches the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from casemill.lib.stats.powered import Scored, powered_rate
from casemill.lib.stats.stratified import UNKNOWN, Effective, Part, Rate, combine, despite_gaps
from casemill.lib.stats.stratified_score import score_rate
from casemill.review.judges.public import Judged
from casemill.review.labeling.public import Drawn, ahead_of_turn, reached
from casemill.review.sampling.public import FrameRow, Size, Slice

OVERALL: Slice = ("", "")
_FEWEST_IN_A_BAND = 10

_Band = tuple[str, str]
"""A pool, and its band of risk if it was split."""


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
    pool and band are joined across frames and models before their interval is taken, because intervals on
    many handfuls of labels do not add up to a true one. A judge's scores narrow it, and never
    stand in for a label.
    """
    windows = {frame.frame_id: window_of(frame) for frame in frames}
    strata = {(frame.frame_id, stratum.name): stratum for frame in frames for stratum in frame.strata}
    bands = {place: (stratum.pool, stratum.risk) for place, stratum in strata.items()}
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
        if band := bands.get((frame_id, name)):
            tally = slices[slice_]
            tally.requests += requests
            if frame_id in begun:
                tally.sizes[band] += requests
                tally.unseen[band] += 0 if (frame_id, name) in labelled else requests
    scores, verdicts = judged or ((), {})
    scored = {(each.frame_id, each.stratum): each.judged for each in scores if each.slice == OVERALL}
    for each in scores:
        if (place := (each.frame_id, each.stratum)) in labelled:
            band, weight = bands[place], strata[place].population / scored[place]
            within = {OVERALL, windows[each.frame_id]} if each.slice == OVERALL else {each.slice}
            for tally in (slices[slice_] for slice_ in slices.keys() & within):
                tally.judged += each.judged
                tally.decided[band] += weight * each.decided
                tally.liked[band] += weight * each.passed

    def tallies(draw: Drawn) -> list[_Tally]:
        return [slices[each] for each in slices.keys() & {OVERALL, windows[draw.frame_id], *draw.slices}]

    for place, found in labelled.items():
        band, weight = bands[place], strata[place].population / len(found)
        fraction = min(len(found) / scored.get(place, 1), 1)
        answered = sum(draw.passed is not None for draw in found) / len(found)
        for draw in found:
            label = _Label(weight, draw.passed, verdicts.get(draw.sample_id), fraction, answered)
            for tally in tallies(draw):
                tally.add(band, label, draw.source)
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
    """One slice's requests and labels, by band."""

    def __init__(self) -> None:
        self.requests = 0
        self.sizes: Counter[_Band] = Counter()
        self.unseen: Counter[_Band] = Counter()
        self.labels: dict[_Band, list[_Label]] = defaultdict(list)
        self.sources: Counter[str] = Counter()
        self.judged = self.gaps = self.ahead = 0
        self.decided: dict[_Band, float] = defaultdict(float)
        self.liked: dict[_Band, float] = defaultdict(float)

    def add(self, band: _Band, label: _Label, source: str) -> None:
        self.labels[band].append(label)
        if label.passed is None:
            self.gaps += 1
        else:
            self.sources[source] += 1

    def estimate(self) -> SliceEstimate:
        rate = despite_gaps(self._combined) if self.gaps else self._combined(None)
        covered = self.sizes.total()
        return SliceEstimate(rate, self.sources, self.requests, covered, self.judged, self.gaps, self.ahead)

    def _combined(self, gaps: bool | None) -> Rate:
        pools: dict[str, list[_Band]] = defaultdict(list)
        for band in self.sizes:
            pools[band[0]].append(band)
        return combine(
            Part(
                sum(self.sizes[b] for b in bands), self._rate(bands, gaps), sum(self.unseen[b] for b in bands)
            )
            for bands in pools.values()
        )

    def _rate(self, bands: Sequence[_Band], gaps: bool | None) -> Rate:
        """Of a pool. A band with few labels here joins the largest, so that a small slice loses nothing by it."""
        seen = {band: self.sizes[band] - self.unseen[band] for band in bands}
        answered = {band: sum(label.passed is not None for label in self.labels[band]) for band in bands}
        apart = [band for band in bands if seen[band] and answered[band] >= _FEWEST_IN_A_BAND]
        apart = sorted(apart, key=lambda band: (seen[band], band))[:-1]
        rest = [band for band in bands if band not in apart]
        if (joined := self._effective(rest, gaps)) is None:
            return UNKNOWN
        others = [(seen[band], found) for band in apart if (found := self._effective([band], gaps))]
        return score_rate([(sum(seen[band] for band in rest), joined), *others]) if others else joined.exact()

    def _effective(self, bands: Sequence[_Band], gaps: bool | None) -> Effective | None:
        mean = sum(self.liked[band] for band in bands) / (sum(self.decided[band] for band in bands) or 1)
        scored = []
        for weight, passed, verdict, fraction, answered in (each for b in bands for each in self.labels[b]):
            if (outcome := gaps if passed is None else passed) is not None:
                share, lean = answered if gaps is None else 1, 0 if verdict is None else verdict - mean
                scored.append(Scored(weight / share, outcome, lean, fraction * share))
        return powered_rate(scored) if scored else None
