"""Fits frames to the requests and feedback that are left when an import has been undone.

The draws that are left are still the lowest random numbers of their stratum, and so a random sample of it.
They keep their labels, and only their weights change.
"""

from collections import Counter

from casemill.platform.db.mutations import delete_keys
from casemill.platform.stage import Context
from casemill.review.sampling import members
from casemill.review.sampling.seal import carry_out, seal_opened
from casemill.review.sampling.tables.draws import DrawRow
from casemill.review.sampling.tables.frames import FrameRow, Stratum
from casemill.review.sampling.tables.ratings import count_ratings
from casemill_contracts.events.traffic import ImportRemoved


def refit(context: Context, event: ImportRemoved) -> None:
    store = context.store
    seal_opened(context, "import")  # what a crash left
    # Counting again writes no row for a slice that has become empty.
    delete_keys(store, "frame_ratings", "frame_id", {*event.shrunk_frames, *event.rerated_frames})
    delete_keys(store, "frame_slices", "frame_id", event.shrunk_frames)
    for frame in store.among(FrameRow, "frame_id", event.shrunk_frames):
        draws = store.among(DrawRow, "source_id", [frame.frame_id])
        context.pipeline.commit("sampling", carry_out(context, [_shrunk(context, frame, draws)], draws))
    if rerated := [each for each in store.among(FrameRow, "frame_id", event.rerated_frames) if each.drawn]:
        count_ratings(store, rerated, context.now())


def _shrunk(context: Context, frame: FrameRow, draws: list[DrawRow]) -> FrameRow:
    sizes, left = members.stratum_sizes(context.store, frame), Counter(draw.stratum for draw in draws)

    def fitted(stratum: Stratum, size: int) -> Stratum:
        # A stratum whose draws all went would otherwise have no say in the estimate.
        drawn = max(left[stratum.name], min(frame.policy.floor, stratum.drawn), 1)
        return stratum.model_copy(update={"population": size, "drawn": min(drawn, size)})

    strata = tuple(fitted(each, sizes[each.name]) for each in frame.strata if each.name in sizes)
    population, excluded = members.count_eligible(members.cells(context.store, [frame])[frame.frame_id])
    counts = {"population": population, "drawn": sum(each.drawn for each in strata)}
    return frame.model_copy(update={**counts, "excluded": excluded, "strata": strata})
