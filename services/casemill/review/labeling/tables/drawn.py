"""Draws for the estimate, beside their labels."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from casemill.platform.db.store import Store, chunks
from casemill.review.labeling.random_order import Drawn, ahead_of_turn, gaps_in, reached
from casemill.review.labeling.tables.labels import COUNTED_LABELS
from casemill.review.labeling.tables.tasks import BY_QUEUE, UNREACHED
from casemill.review.sampling.public import FIRST_SIGNAL, DrawRow
from casemill.traffic.assembly.public import SLICES
from casemill_contracts.api.label_files import OutOfOrder
from casemill_contracts.api.labels import LabelSource

PICKED = "purpose IN ('targeted', 'manual')"
"""The condition on draws that a person or an alert asked for."""


def labelled_draws(
    store: Store,
    frames: str,
    /,
    *,
    source: LabelSource | None = None,
    sliced: bool = False,
    **parameters: Any,
) -> list[Drawn]:
    """All draws of the frames whose ids the SQL `frames` gives. Labels of another `source` read as none."""
    sql = f"""
        SELECT source_id AS frame_id, stratum, position, sample_id, source,
               if(label_id != '' AND has([source, ''], {{source:String}}), toBool(passed), NULL) AS verdict,
               {SLICES if sliced else "[]"} AS slices, {FIRST_SIGNAL} AS signal,
               sample_id IN (SELECT sample_id FROM draws WHERE {PICKED}) AS targeted,
               {BY_QUEUE} AS by_queue, {UNREACHED} AS unreached
        FROM draws LEFT JOIN ({COUNTED_LABELS}) AS counted USING sample_id
        WHERE purpose = 'estimate' AND source_id IN {frames}
    """
    return [
        Drawn(passed=row.pop("verdict"), slices=[tuple(each) for each in row.pop("slices")], **row)
        for row in store.query(sql, source=source or "", **parameters)
    ]


def draws_beside(store: Store, sample_ids: Iterable[str]) -> list[Drawn]:
    """All draws of the frames that drew these samples."""
    frames = {d.source_id for d in store.among(DrawRow, "sample_id", sample_ids) if d.purpose == "estimate"}
    return [draw for ids in chunks(frames) for draw in labelled_draws(store, "{ids:Array(String)}", ids=ids)]


def out_of_order(store: Store, sample_ids: Iterable[str]) -> dict[str, OutOfOrder]:
    """For each frame that drew one of these samples, how far its labels stray from the random order."""
    draws = draws_beside(store, sample_ids)
    worked = reached(draws)
    ahead, gaps = Counter(draw.frame_id for draw in ahead_of_turn(draws, worked)), Counter[str]()
    for (frame_id, _), part in worked.items():
        gaps[frame_id] += gaps_in(part)
    frames = sorted({draw.frame_id for draw in draws})
    return {frame_id: OutOfOrder(gaps=gaps[frame_id], ahead=ahead[frame_id]) for frame_id in frames}
