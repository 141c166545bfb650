"""The estimate for any groups of requests, such as the slices of a comparison."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from casemill.platform.db.store import Store
from casemill.review.judges.public import judged_in
from casemill.review.labeling.public import labelled_draws
from casemill.review.quality.estimate import SliceEstimate, estimate
from casemill.review.quality.evidence import in_period
from casemill.review.sampling.public import GROUP, OF_PERIOD, Slice, grouped, period, sealed_frames
from casemill_contracts.api.quality import LabelChoice


def quality_of_groups(
    store: Store, members: str, parameters: Mapping[str, Any], since: datetime | None, until: datetime | None
) -> dict[int, SliceEstimate]:
    """`members` is SQL for rows of `frame_members`, each with the numbers of its `groups`."""
    frames = in_period(sealed_frames(store), LabelChoice(since=since, until=until))
    draws = labelled_draws(store, OF_PERIOD, **period(frames)) if frames else []
    begun = {draw.frame_id for draw in draws if draw.passed is not None}
    if not (frames := [frame for frame in frames if frame.frame_id in begun]):
        return {}
    sizes, drawn = grouped(store, frames, members, parameters)
    slices: dict[str, list[Slice]] = defaultdict(list)
    for slice_, sample_id in drawn:
        slices[sample_id].append(slice_)
    draws = [draw._replace(slices=slices[draw.sample_id]) for draw in draws]
    judged = judged_in(store, frames, (), members, **parameters)
    found = estimate(frames, draws, sizes, judged if judged.scores else None)
    return {int(value): each for (dimension, value), each in found.items() if dimension == GROUP}
