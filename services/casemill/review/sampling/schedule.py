"""Which frames are due: on the clock, when a person asks, and when an import ends."""

from datetime import UTC, datetime, timedelta

from casemill.platform.db.times import EPOCH, window_start
from casemill.platform.stage import Context
from casemill.review.sampling.members import first_live_request, waiting_windows
from casemill.review.sampling.seal import frames_for
from casemill.review.sampling.tables.frames import FrameRow, frames_between, furthest_live_frame
from casemill.traffic.drift.public import watermark

_END_OF_TIME = datetime(2106, 1, 1, tzinfo=UTC)  # ClickHouse 25.8 wraps a later one round, and finds no rows
# A request is stamped on arrival, some time before it is acknowledged.
_SLACK = timedelta(minutes=30)
# Without a pause, each late request would be a frame of its own, and so certain to be drawn.
_LATE_FRAMES_PER_WINDOW = 24


def due_on_import(context: Context, closed_at: datetime) -> list[FrameRow]:
    width = context.settings.sampling.window
    windows = waiting_windows(
        context.store, "import", width, since=EPOCH, until=_END_OF_TIME, cutoff=closed_at
    )
    return frames_for(context, "import", windows, until=_END_OF_TIME, cutoff=closed_at)


def due_on_request(context: Context, requested_at: datetime) -> list[FrameRow]:
    return _live(context, furthest_live_frame(context.store), until=requested_at, cutoff=requested_at)


def due_on_tick(context: Context, settled_until: datetime) -> list[FrameRow]:
    store, policy = context.store, context.settings.sampling
    if (complete := watermark(context, settled_until)) is None:
        return []
    until, furthest = window_start(complete, policy.window), furthest_live_frame(store)
    if policy.first_frame_after and (furthest is None or furthest.window_end < until):
        first = first_live_request(store, until)
        if first and first + policy.first_frame_after <= complete:
            until = first + policy.first_frame_after
    frames = _live(context, furthest, until=until, cutoff=settled_until)
    if frames and all(frame.kind == "supplementary" for frame in frames):
        earlier = frames_between(store, "live", frames[0].window_start, frames[-1].window_start)
        if settled_until - max(each.cutoff for each in earlier) < policy.window / _LATE_FRAMES_PER_WINDOW:
            return []
    return frames


def _live(
    context: Context, furthest: FrameRow | None, *, until: datetime, cutoff: datetime
) -> list[FrameRow]:
    # A seal takes every closed window that has requests waiting, so nothing older than the last one is left.
    since = window_start(furthest.until, furthest.policy.window) - _SLACK if furthest else EPOCH
    width = context.settings.sampling.window
    windows = waiting_windows(context.store, "live", width, since=since, until=until, cutoff=cutoff)
    return frames_for(context, "live", windows, until=until, cutoff=cutoff)
