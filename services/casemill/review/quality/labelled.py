"""Draws beside their labels, for the estimate and for the next allocation."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.settings.sampling import CONTROL
from casemill.review.labeling.public import COUNTED_LABELS
from casemill.review.sampling.public import OF_PERIOD, FrameRow, Slice, period
from casemill.traffic.assembly.public import SLICES

_MEMORY = timedelta(days=60)


class Drawn(NamedTuple):
    """A draw for the estimate, with its sample's label if it has one."""

    frame_id: str
    stratum: str
    position: float
    passed: bool | None
    source: str = ""
    slices: Sequence[Slice] = ()
    hurried: bool = False
    """The sample was also picked out, and so may have been labelled ahead of its turn."""
    sample_id: str = ""


def failure_history(store: Store, now: datetime) -> dict[str, tuple[int, int]]:
    sql = f"""
        SELECT if(empty(signals), '{CONTROL}', signals[1]) AS signal,
               countIf(NOT passed) AS failed, count() AS labelled
        FROM draws JOIN ({COUNTED_LABELS}) AS counted USING sample_id
        WHERE purpose = 'estimate' AND drawn_at > {{since:DateTime64(6, 'UTC')}} GROUP BY signal
    """
    return {row["signal"]: (row["failed"], row["labelled"]) for row in store.query(sql, since=now - _MEMORY)}


def drawn_in(store: Store, frames: Sequence[FrameRow], *, sliced: bool) -> list[Drawn]:
    sql = f"""
        SELECT source_id AS frame_id, stratum, position, if(label_id = '', NULL, toBool(passed)) AS verdict,
               sample_id, source, if(label_id != '' AND {sliced:d}, {SLICES}, []) AS slices,
               sample_id IN (SELECT sample_id FROM draws WHERE purpose IN ('targeted', 'manual')) AS hurried
        FROM draws LEFT JOIN ({COUNTED_LABELS}) AS counted USING sample_id
        WHERE purpose = 'estimate' AND source_id IN {OF_PERIOD}
    """
    return [
        Drawn(passed=row.pop("verdict"), slices=[tuple(each) for each in row.pop("slices")], **row)
        for row in store.query(sql, **period(frames))
    ]
