"""Raw feedback, counted for each frame so that the quality page need not read every request."""

from collections.abc import Sequence
from datetime import datetime

from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.review.sampling.slices import Slice
from casemill.review.sampling.tables.frames import OF_PERIOD, FrameRow, period
from casemill.traffic.assembly.public import SCORE, SLICES, THRESHOLD, feedback_of
from casemill_contracts.columns import Dimension


class RatingCount(Row):
    """How a frame's requests in a slice were rated. Unlike the strata, it follows late feedback."""

    table = Table(
        "frame_ratings",
        owner="sampling",
        order_by="frame_id, dimension, value",
        retention=(Retention(TEXT_FREE_DAYS, "counted_at"),),
        erase_by=(),
    )
    frame_id: Dimension
    dimension: Dimension
    """`frame` for the whole of it."""
    value: str
    good: int
    rated: int
    counted_at: datetime


def last_feedback(store: Store) -> datetime | None:
    last = store.scalar("SELECT maxOrNull(arrived_at) FROM feedback SETTINGS final = 0")
    return datetime.fromisoformat(last) if last else None


def count_ratings(store: Store, frames: Sequence[FrameRow], now: datetime) -> None:
    scope = "started_at >= {start:DateTime64(6, 'UTC')} AND started_at < {end:DateTime64(6, 'UTC')}"
    sql = f"""
        INSERT INTO frame_ratings (frame_id, dimension, value, good, rated, counted_at)
        SELECT frame_id, slice.1, slice.2, countIf(verdict >= {THRESHOLD}), count(), {{now:DateTime64(6, 'UTC')}}
        FROM (
            SELECT frame_id, verdict, arrayPushBack({SLICES}, ('frame', toString(frame_id))) AS slices
            FROM frame_members JOIN (SELECT trace_key, {SCORE} AS verdict FROM ({feedback_of(scope)})) AS given
                USING trace_key
            WHERE frame_id IN {{frames:Array(String)}} AND exclusion = '' AND verdict IS NOT NULL
        ) ARRAY JOIN slices AS slice WHERE slice.2 != '' GROUP BY frame_id, slice
    """
    start, end = min(frame.window_start for frame in frames), max(frame.window_end for frame in frames)
    for ids in chunks(frame.frame_id for frame in frames):
        store.execute(sql, frames=ids, start=start, end=end, now=now)


def ratings(
    store: Store, frames: Sequence[FrameRow], dimensions: Sequence[str]
) -> dict[Slice, tuple[int, int]]:
    """For each slice, and each ("frame", id), how many requests were rated well and how many at all."""
    sql = f"""
        SELECT dimension, value, sum(good) AS well, sum(rated) AS at_all FROM frame_ratings
        WHERE frame_id IN {OF_PERIOD} AND dimension IN {{dimensions:Array(String)}} GROUP BY dimension, value
    """
    rows = store.query(sql, dimensions=["frame", *dimensions], **period(frames))
    return {(row["dimension"], row["value"]): (row["well"], row["at_all"]) for row in rows}
