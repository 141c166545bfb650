"""The weighted pass rate, overall and by slice, beside what raw feedback says."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from casemill.platform.db.store import Store
from casemill.review.judges.public import judged_in
from casemill.review.labeling.public import Drawn, labelled_draws, picked_with_labels, reached
from casemill.review.quality.estimate import OVERALL, SliceEstimate, estimate, window_of
from casemill.review.sampling.public import (
    OF_PERIOD,
    FrameRow,
    Slice,
    period,
    ratings,
    sealed_frames,
    slice_sizes,
)
from casemill_contracts.api.quality import QualityQuery, SliceQuality

THIN_LABELS = 30
THIN_WIDTH = 0.25


def quality(store: Store, query: QualityQuery) -> list[SliceQuality]:
    """The overall row, then each dimension's slices from the largest down, and windows in order of time."""
    frames = in_period(sealed_frames(store), query)
    if not frames:
        nothing = estimate([], [])[OVERALL]
        return [_row(OVERALL, nothing, nothing, 0, 0)]
    draws = labelled_draws(store, OF_PERIOD, source=query.source, sliced=bool(query.by), **period(frames))
    sizes = slice_sizes(store, frames, query.by, query.slices) if query.by else ()
    found = alone = estimate(frames, draws, sizes)
    if not query.labels_only and (judged := judged_in(store, frames, query.by)).scores:
        found = estimate(frames, draws, sizes, judged)
    rated = ratings(store, frames, query.by)
    for frame in frames:
        good, count = rated.get(("frame", frame.frame_id), (0, 0))
        for slice_ in (OVERALL, window_of(frame)):
            before = rated.get(slice_, (0, 0))
            rated[slice_] = (before[0] + good, before[1] + count)
    order = [OVERALL]
    for dimension in dict.fromkeys(query.by):
        slices = [slice_ for slice_ in found if slice_[0] == dimension]
        order += sorted(slices) if dimension == "window" else slices
    overall, *rows = (_row(each, found[each], alone[each], *rated.get(each, (0, 0))) for each in order)
    return [overall.model_copy(update={"picked": _picked(store, query, frames, draws)}), *rows]


def _picked(store: Store, query: QualityQuery, frames: Sequence[FrameRow], draws: Sequence[Drawn]) -> int:
    since, until = _bounds(query)
    if query.days:
        since = min(frame.window_start for frame in frames)
    if picked := picked_with_labels(store, query.source, since, until):
        picked -= {draw.sample_id for part in reached(draws).values() for draw in part}
    return len(picked)


def _bounds(query: QualityQuery) -> list[datetime | None]:
    return [at and at.replace(tzinfo=at.tzinfo or UTC) for at in (query.since, query.until)]


def in_period(frames: Sequence[FrameRow], query: QualityQuery) -> list[FrameRow]:
    """The frames with draws whose windows overlap the period."""
    since, until = _bounds(query)
    kept = [
        frame
        for frame in frames
        if frame.drawn
        and (not since or frame.window_end > since)
        and (not until or frame.window_start < until)
    ]
    if kept and query.days:
        newest = max(frame.window_end for frame in kept)
        return [frame for frame in kept if newest - frame.window_end < timedelta(days=query.days)]
    return kept


def _row(slice_: Slice, found: SliceEstimate, alone: SliceEstimate, good: int, rated: int) -> SliceQuality:
    dimension, value = slice_
    labels, rate = found.sources.total(), found.rate
    return SliceQuality(
        slice=f"{dimension}={value}" if dimension else None,
        dimension=dimension or None,
        value=value or None,
        estimate=rate.value,
        low=rate.low,
        high=rate.high,
        labels=labels,
        sources=dict(found.sources.most_common()),
        judged=found.judged,
        gaps=found.gaps,
        ahead=found.ahead,
        labels_low=alone.rate.low,
        labels_high=alone.rate.high,
        thin=labels < THIN_LABELS or rate.high - rate.low > THIN_WIDTH,
        requests=found.requests,
        covered=found.covered,
        feedback_rate=good / rated if rated else None,
        feedback_count=rated,
        feedback_coverage=rated / found.requests if found.requests else None,
    )
