"""The API for draws, samples and frames."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from casemill.platform.web.auth import TextReader, Viewer, tenant_aware
from casemill.platform.web.responses import JsonLines
from casemill.review.sampling.export import exported
from casemill.review.sampling.listing import DrawFilter, listed_draws, readable_sample_ids
from casemill.review.sampling.now import described, sample_now
from casemill.review.sampling.picks import MAX_PICKS, Hunt, Picked, add_by_id, draw_by_filter
from casemill.review.sampling.tables.draws import DrawRow
from casemill.review.sampling.tables.frames import sealed_frames

router = APIRouter(prefix="/v1", tags=["sampling"])


class NewSamples(BaseModel):
    request_ids: tuple[str, ...] = Field(min_length=1, max_length=MAX_PICKS)
    app: str | None = None


@router.get("/draws")
@tenant_aware
def list_draws(wanted: Annotated[DrawFilter, Query()], caller: Viewer) -> JsonLines:
    """One text-free row for each draw, the newest first."""
    return JsonLines(listed_draws(caller.context.store, wanted))


@router.post("/draws")
def draw_targeted(hunt: Hunt, caller: TextReader) -> list[DrawRow]:
    """Draw at random among the requests that meet conditions. These stay out of the estimate."""
    return draw_by_filter(caller, hunt)


@router.post("/samples")
def add_samples(wanted: NewSamples, caller: TextReader) -> list[Picked]:
    """Make samples of requests by id. Each id gets its `sample_id`, or a `problem`."""
    return add_by_id(caller, wanted.request_ids, wanted.app)


@router.get("/samples")
@tenant_aware
def export_samples(wanted: Annotated[DrawFilter, Query()], caller: TextReader) -> JsonLines:
    """The samples of the matching draws, with their redacted messages in OpenAI's chat form."""
    sample_ids = readable_sample_ids(caller.context.store, wanted)
    caller.audit("sample.export", sample_ids)
    return JsonLines(exported(caller.context.store, sample_ids))


@router.get("/frames")
def list_frames(caller: Viewer) -> JsonLines:
    """Sealed frames, the newest first, with their exclusions and each stratum's counts and probability."""
    return JsonLines(map(described, sealed_frames(caller.context.store)))


@router.post("/frames")
def seal_now(caller: TextReader) -> list[dict[str, Any]]:
    """Sample now: seal the live traffic so far, within its window's budget. Returns the new frames."""
    return [described(frame) for frame in sample_now(caller)]
