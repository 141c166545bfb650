"""The weighted pass rate, overall and by slice, beside what raw feedback says."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args

from pydantic import BaseModel, Field

from casemill.platform.db.store import Store
from casemill.review.judges.public import judged_in
from casemill.review.labeling.public import LabelSource
from casemill.review.quality.estimate import OVERALL, SliceEstimate, estimate, window_of
from casemill.review.quality.labelled import drawn_in
from casemill.review.sampling.public import FrameRow, Slice, ratings, sealed_frames, slice_sizes
from casemill_contracts.dimensions import SliceDimension

By = Literal[SliceDimension, "window"]

THIN_LABELS = 30
THIN_WIDTH = 0.25


class QualityQuery(BaseModel):
    days: int | None = Field(None, ge=1, le=10_000)
    """Only the newest frames, counted back from the last one."""
    since: datetime | None = None
    until: datetime | None = None
    by: tuple[By, ...] = get_args(By)
    slices: int = Field(50, ge=1, le=1000)
    """How many of each dimension's largest slices to give."""
    source: LabelSource | None = None
    """Count only labels from this source."""
    labels_only: bool = False
    """Leave out a judge's scores."""


class QualityRow(BaseModel):
    slice: str | None
    """Such as `model=gpt-4o` or `window=2026-03-01T00:00:00Z`; null for all traffic."""
    dimension: str | None
    value: str | None
    estimate: float | None
    """Null while most of the traffic is in strata that have no label."""
    low: float
    high: float
    labels: int
    sources: dict[str, int]
    judged: int
    """How many requests a judge's scores add. They narrow the interval, and cannot bias the estimate."""
    labels_low: float
    labels_high: float
    """The interval from the labels alone."""
    thin: bool
    requests: int
    covered: int
    """How many of the requests the estimate speaks for: those in frames with at least one label."""
    feedback_rate: float | None
    """The share of rated requests that were rated well."""
    feedback_count: int
    feedback_coverage: float | None


def quality(store: Store, query: QualityQuery) -> list[QualityRow]:
    """The overall row, then each dimension's slices from the largest down, and windows in order of time."""
    frames = _in_period(sealed_frames(store), query)
    if not frames:
        nothing = estimate([], [])[OVERALL]
        return [_row(OVERALL, nothing, nothing, 0, 0)]
    draws = [
        draw if query.source in (None, draw.source) else draw._replace(passed=None)
        for draw in drawn_in(store, frames, sliced=bool(query.by))
    ]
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
    return [_row(slice_, found[slice_], alone[slice_], *rated.get(slice_, (0, 0))) for slice_ in order]


def _in_period(frames: Sequence[FrameRow], query: QualityQuery) -> list[FrameRow]:
    """The frames with draws whose windows overlap the period."""
    since, until = (at and at.replace(tzinfo=at.tzinfo or UTC) for at in (query.since, query.until))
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


def _row(slice_: Slice, found: SliceEstimate, alone: SliceEstimate, good: int, rated: int) -> QualityRow:
    dimension, value = slice_
    labels, rate = found.sources.total(), found.rate
    return QualityRow(
        slice=f"{dimension}={value}" if dimension else None,
        dimension=dimension or None,
        value=value or None,
        estimate=rate.value,
        low=rate.low,
        high=rate.high,
        labels=labels,
        sources=dict(found.sources.most_common()),
        judged=found.judged,
        labels_low=alone.rate.low,
        labels_high=alone.rate.high,
        thin=labels < THIN_LABELS or rate.high - rate.low > THIN_WIDTH,
        requests=found.requests,
        covered=found.covered,
        feedback_rate=good / rated if rated else None,
        feedback_count=rated,
        feedback_coverage=rated / found.requests if found.requests else None,
    )
