"""The console's pages for samples."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field, ValidationError

from casemill.lib.errors import BadInput, explain
from casemill.platform.web.auth import Caller, TextReader, Viewer
from casemill.platform.web.pages import page, see_other
from casemill.review.sampling.listing import listed_draws
from casemill.review.sampling.now import sample_now
from casemill.review.sampling.picks import add_by_id, draw_by_filter
from casemill.review.sampling.tables.frames import FrameRow, sealed_frames
from casemill_contracts.api.access import Role
from casemill_contracts.api.sampling import DrawFilter, TargetedDraw
from casemill_contracts.topics import DRAWS

router = APIRouter(prefix="/samples", include_in_schema=False)

_DRAWS_PER_PAGE = 50
_FRAMES_SHOWN = 8
_DEEP_PASS_SECONDS = 10.0


class Listing(DrawFilter):
    page: int = Field(1, ge=1, le=1_000_000)
    nothing: str = ""
    """Which form has just drawn nothing."""


@router.get("")
def samples_page(request: Request, listing: Annotated[Listing, Query()], caller: Viewer) -> Response:
    store = caller.context.store
    wanted = DrawFilter(**listing.model_dump(exclude={"page", "nothing"}))
    offset = (listing.page - 1) * _DRAWS_PER_PAGE
    draws = list(listed_draws(caller.context, wanted, limit=_DRAWS_PER_PAGE + 1, offset=offset))
    return page(
        request,
        "sampling/samples.html",
        listing=listing,
        filters=wanted.model_dump(mode="json", exclude_defaults=True),
        draws=draws[:_DRAWS_PER_PAGE],
        more=len(draws) > _DRAWS_PER_PAGE,
        frames=sealed_frames(store, limit=_FRAMES_SHOWN),
        sealed=store.first(FrameRow, "frame_id = {id:String}", id=wanted.source) if wanted.source else None,
        policy=caller.context.settings.sampling,
        may_read=caller.may(Role.CURATOR, Role.RELEASE),
    )


def _show(caller: Caller, **query: str) -> Response:
    caller.context.pipeline.settle(_DEEP_PASS_SECONDS, through=DRAWS)
    return see_other(f"/samples?{urlencode(query)}")


@router.post("/now")
def now_form(caller: TextReader) -> Response:
    frames = sample_now(caller)
    return _show(caller, source=frames[0].frame_id) if frames else _show(caller, nothing="now")


@router.post("/draw")
def draw_form(
    caller: TextReader, count: Annotated[int, Form()], where: Annotated[str, Form()] = ""
) -> Response:
    try:
        hunt = TargetedDraw(where=tuple(each for each in where.split(",") if each.strip()), count=count)
    except ValidationError as error:
        raise BadInput(explain(error.errors())) from None
    draws = draw_by_filter(caller, hunt)
    return _show(caller, source=draws[0].source_id) if draws else _show(caller, nothing="draw")


@router.post("/add")
def add_form(caller: TextReader, request_id: Annotated[str, Form()]) -> Response:
    [picked] = add_by_id(caller, [request_id.strip()], None)
    if picked.problem:
        raise BadInput(picked.problem)
    caller.context.pipeline.settle(_DEEP_PASS_SECONDS, through=DRAWS)
    return see_other(f"/samples/{picked.sample_id}")
