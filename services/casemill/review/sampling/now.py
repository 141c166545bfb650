"""Sampling live traffic before its window has closed."""

from casemill.lib.errors import Unavailable
from casemill.platform.stage import Outcome
from casemill.platform.web.auth import Caller
from casemill.review.sampling.tables.frames import FrameRow, sealed_frames
from casemill_contracts.api.sampling import Frame, ListedStratum
from casemill_contracts.events.samples import SealRequested
from casemill_contracts.topics import DRAW_REQUESTS, REDACTED

_PATIENCE_SECONDS = 30.0


def sample_now(caller: Caller) -> list[FrameRow]:
    """Have the sampling step seal what has arrived, and return the frames that it made."""
    context = caller.context
    caller.audit("sample.now", ["live traffic"])
    context.pipeline.settle(_PATIENCE_SECONDS, through=REDACTED)  # what still lags joins a later frame
    now = context.now()
    context.pipeline.commit("sampling.now", Outcome(events=[SealRequested(requested_at=now)]))
    if not context.pipeline.settle(_PATIENCE_SECONDS, through=DRAW_REQUESTS):
        raise Unavailable("Sampling is behind, and will draw when it has caught up. Look again shortly.")
    return sealed_frames(context.store, cutoff=now)


def described(frame: FrameRow) -> Frame:
    strata = [
        ListedStratum(**dict(each), name=each.name, inclusion_probability=each.probability)
        for each in frame.strata
    ]
    return Frame.model_validate(dict(frame, strata=strata))
