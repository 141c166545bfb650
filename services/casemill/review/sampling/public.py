"""What other services may use of sampling."""

from casemill.review.sampling.candidates import with_text
from casemill.review.sampling.hooks import FAILURE_HISTORY
from casemill.review.sampling.learning import Labelled
from casemill.review.sampling.listing import listed_draws
from casemill.review.sampling.members import FIRST_SIGNAL, lowest
from casemill.review.sampling.picks import pick
from casemill.review.sampling.slices import GROUP, Size, Slice, grouped, slice_sizes
from casemill.review.sampling.tables.draws import DrawRow, production_weights
from casemill.review.sampling.tables.frames import (
    OF_PERIOD,
    FrameRow,
    FrameStage,
    MemberRow,
    period,
    sealed_frames,
)
from casemill.review.sampling.tables.ratings import ratings

__all__ = [
    "FAILURE_HISTORY",
    "FIRST_SIGNAL",
    "GROUP",
    "OF_PERIOD",
    "DrawRow",
    "FrameRow",
    "FrameStage",
    "Labelled",
    "MemberRow",
    "Size",
    "Slice",
    "grouped",
    "listed_draws",
    "lowest",
    "period",
    "pick",
    "production_weights",
    "ratings",
    "sealed_frames",
    "slice_sizes",
    "with_text",
]
