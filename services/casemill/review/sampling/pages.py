"""The console's pages for samples."""

from datetime import timedelta
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response

from casemill.lib.errors import BadInput
from casemill.platform.web.auth import Caller, TextReader, Viewer
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.scope import InView, scoped
from casemill.platform.web.wording import refusing
from casemill.review.sampling.listing import listed_draws
from casemill.review.sampling.now import sample_now
from casemill.review.sampling.picks import add_by_id, draw_by_filter
from casemill.review.sampling.tables.frames import FrameRow, sealed_frames
from casemill.review.sampling.traits import strongest
from casemill.traffic.redaction.public import openings
from casemill_contracts.api.access import Role
from casemill_contracts.api.sampling import DrawFilter, TargetedDraw
from casemill_contracts.conditions import equals
from casemill_contracts.events.samples import Purpose
from casemill_contracts.topics import DRAWS

router = APIRouter(prefix="/samples", include_in_schema=False)

_DEEP_PASS_SECONDS = 10.0
_JUST_DRAWN = timedelta(minutes=10)


@router.get("")
@scoped()
def samples_page(
    request: Request,
    caller: Viewer,
    view: InView,
    sample_id: str | None = None,
    purpose: Purpose | None = None,
    source: str | None = None,
    stratum: str | None = None,
    signal: str | None = None,
    nothing: str = "",
) -> Response:
    """`nothing` is the form that has just drawn nothing."""
    context, store = caller.context, caller.context.store
    chosen = DrawFilter(sample_id=sample_id, purpose=purpose, source=source, stratum=stratum, signal=signal)
    within = {
        "since": view.since,
        "until": view.until,
        "where": (equals("app", view.app),) if view.app else (),
    }
    with refusing():
        wanted = DrawFilter(**dict(chosen) | within)
    draws = paged(request, lambda limit, offset: listed_draws(context, wanted, limit=limit, offset=offset))
    frames = [each for each in sealed_frames(store) if view.overlaps(each.window_start, each.window_end)]
    return page(
        request,
        "sampling/samples.html",
        nothing=nothing,
        filters=chosen.model_dump(mode="json", exclude_defaults=True),
        draws=draws,
        openings=openings(caller, [draw.trace_key for draw in draws if draw.text == "ready"]),
        pending=any(
            draw.text == "waiting" or (draw.text == "missing" and context.now() - draw.drawn_at < _JUST_DRAWN)
            for draw in draws
        ),
        frames=paged(request, frames, "frame_page", size=8),
        sealed=store.first(FrameRow, "frame_id = {id:String}", id=source) if source else None,
        strongest=strongest,
        policy=context.settings.sampling,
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
    with refusing():
        hunt = TargetedDraw(where=[where] if where.strip() else [], count=count)
    draws = draw_by_filter(caller, hunt)
    return _show(caller, source=draws[0].source_id) if draws else _show(caller, nothing="draw")


@router.post("/add")
def add_form(caller: TextReader, request_id: Annotated[str, Form()]) -> Response:
    [picked] = add_by_id(caller, [request_id.strip()], None)
    if picked.problem:
        raise BadInput(picked.problem)
    caller.context.pipeline.settle(_DEEP_PASS_SECONDS, through=DRAWS)
    return see_other(f"/samples/{picked.sample_id}")
