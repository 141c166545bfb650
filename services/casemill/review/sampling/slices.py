"""How many of a frame's requests each slice holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from casemill.platform.db.store import Store, chunks
from casemill.review.sampling.members import FIRST_SIGNAL
from casemill.review.sampling.tables.frames import OF_PERIOD, FrameRow, period

Slice = tuple[str, str]
"""A dimension and one of its values."""
GROUP = "group"
"""The dimension of groups that a caller makes up."""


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


def grouped(
    store: Store, frames: Sequence[FrameRow], members: str, parameters: Mapping[str, Any]
) -> tuple[list[Size], list[tuple[Slice, str]]]:
    """The sizes of any groups, and the samples drawn in each. `members` is SQL for members with `groups`."""
    sql = f"""
        SELECT place, frame_id, {FIRST_SIGNAL} AS signal, model, count() AS requests,
               roundDown(risk, {{cuts:Array(Int32)}}) AS points,
               groupArrayIf(sample_id, sample_id IN (SELECT sample_id FROM draws WHERE purpose = 'estimate')) AS drawn
        FROM ({members}) ARRAY JOIN groups AS place
        WHERE frame_id IN {{frames:Array(String)}} AND exclusion = '' GROUP BY ALL
    """
    by_id = {frame.frame_id: frame for frame in frames}
    cuts = {s.least_points for frame in frames for s in frame.strata if s.least_points is not None}
    sizes: Counter[tuple[Slice, str, str]] = Counter()
    drawn: list[tuple[Slice, str]] = []
    for ids in chunks(frame.frame_id for frame in frames):
        for row in store.query(sql, **parameters, frames=ids, cuts=[-(2**31), *sorted(cuts)]):
            slice_ = (GROUP, str(row["place"]))
            if stratum := by_id[row["frame_id"]].stratum_of(row["signal"], row["points"], row["model"]):
                sizes[slice_, row["frame_id"], stratum.name] += row["requests"]
            drawn += ((slice_, sample_id) for sample_id in row["drawn"])
    return [Size(*place, requests) for place, requests in sizes.items()], drawn
