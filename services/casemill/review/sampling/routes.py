"""The API for draws, samples and frames."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.platform.web.auth import TextReader, Viewer, tenant_aware
from casemill.platform.web.responses import JsonLines
from casemill.review.sampling.export import exported
from casemill.review.sampling.listing import listed_draws, readable_sample_ids
from casemill.review.sampling.now import described, sample_now
from casemill.review.sampling.picks import add_by_id, draw_by_filter
from casemill.review.sampling.tables.frames import sealed_frames
from casemill_contracts.api.sampling import (
    Draw,
    DrawFilter,
    ExportedSample,
    Frame,
    ListedDraw,
    NewSamples,
    PickedRequest,
    TargetedDraw,
)

router = APIRouter(prefix="/v1", tags=["sampling"])


@router.get("/draws")
@tenant_aware
def list_draws(wanted: Annotated[DrawFilter, Query()], caller: Viewer) -> JsonLines[ListedDraw]:
    """One text-free row for each draw, the newest first."""
    return JsonLines[ListedDraw](listed_draws(caller.context, wanted))


@router.post("/draws")
def draw_targeted(hunt: TargetedDraw, caller: TextReader) -> list[Draw]:
    """Draw at random among the requests that meet conditions. These stay out of the estimate."""
    return [*draw_by_filter(caller, hunt)]


@router.post("/samples")
def add_samples(wanted: NewSamples, caller: TextReader) -> list[PickedRequest]:
    """Make samples of requests by id. Each id gets its `sample_id`, or a `problem`."""
    return add_by_id(caller, wanted.request_ids, wanted.app)


@router.get("/samples")
@tenant_aware
def export_samples(wanted: Annotated[DrawFilter, Query()], caller: TextReader) -> JsonLines[ExportedSample]:
    """The samples of the matching draws, with their redacted messages in OpenAI's chat form and feedback."""
    sample_ids = readable_sample_ids(caller.context, wanted)
    caller.audit("sample.export", sample_ids)
    return JsonLines[ExportedSample](exported(caller.context, sample_ids))


@router.get("/frames")
def list_frames(caller: Viewer) -> JsonLines[Frame]:
    """Sealed frames, the newest first, with their exclusions and each stratum's counts and probability."""
    return JsonLines[Frame](map(described, sealed_frames(caller.context.store)))


@router.post("/frames")
def seal_now(caller: TextReader) -> list[Frame]:
    """Sample now: seal the live traffic so far, within its window's budget. Returns the new frames."""
    return [described(frame) for frame in sample_now(caller)]
