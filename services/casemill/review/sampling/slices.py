"""How many of a frame's requests each slice holds."""

from collections.abc import Sequence
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.review.sampling.tables.frames import OF_PERIOD, FrameRow, period

Slice = tuple[str, str]
"""A dimension and one of its values."""


class Size(NamedTuple):
    slice: Slice
    frame_id: str
    stratum: str
    requests: int


def slice_sizes(store: Store, frames: Sequence[FrameRow], dimensions: Sequence[str], most: int) -> list[Size]:
    """The sizes of the `most` largest slices of each dimension."""
    counts = f"frame_slices WHERE frame_id IN {OF_PERIOD} AND dimension IN {{dimensions:Array(String)}}"
    sql = f"""
        SELECT dimension, value, groupArray((frame_id, stratum, requests)) AS sizes FROM {counts}
        GROUP BY dimension, value ORDER BY sum(requests) DESC, value LIMIT {{most:UInt32}} BY dimension
    """
    rows = store.query(sql, dimensions=list(dimensions), most=most, **period(frames))
    return [Size((row["dimension"], row["value"]), *size) for row in rows for size in row["sizes"]]
