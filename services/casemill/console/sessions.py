"""The ranking of sessions, and one session's turns."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from casemill.console.addresses import without_personal_query
from casemill.lib.errors import NotFound
from casemill.platform.web.auth import Viewer, tenant_aware
from casemill.platform.web.pages import link, page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.responses import JsonLines
from casemill.platform.web.scope import scoped
from casemill.traffic.assembly.public import feedback_shown_on, ranked_sessions, session_turns
from casemill.traffic.redaction.public import may_read, open_turns, openings
from casemill_contracts.api.sessions import ListedSession, SessionRanking
from casemill_contracts.api.texts import WHY_NO_TEXT

router = APIRouter(tags=["traffic"])

TURNS_A_PAGE = 20


@router.get("/v1/sessions")
@tenant_aware
def list_sessions(wanted: Annotated[SessionRanking, Query()], caller: Viewer) -> JsonLines[ListedSession]:
    """The sessions of the selected requests, ranked by cost, errors, bad feedback, turns or recency. No text."""
    return JsonLines[ListedSession](ranked_sessions(caller, wanted))


@router.get("/sessions", include_in_schema=False)
@tenant_aware
@scoped()
def sessions_page(request: Request, wanted: Annotated[SessionRanking, Query()], caller: Viewer) -> Response:
    if moved := without_personal_query(request, caller.context, wanted):
        return moved
    sessions = paged(
        request,
        lambda limit, offset: ranked_sessions(caller, wanted.model_copy(update={"limit": limit}), offset),
    )
    first_words = openings(caller, (session.first_trace_key for session in sessions))
    return page(request, "console/sessions.html", wanted=wanted, sessions=sessions, openings=first_words)


@router.get("/sessions/{session_id}", include_in_schema=False)
@tenant_aware
def session_page(
    request: Request, session_id: str, caller: Viewer, app: Annotated[str, Query(max_length=500)] = ""
) -> Response:
    stored = caller.context.key.sought(session_id)
    found = list(ranked_sessions(caller, SessionRanking(session=stored, app=app, limit=2)))
    if not found:
        raise NotFound("No request has that session. It may have been erased.")
    if len(found) > 1:  # several applications use the id
        return see_other(link("/sessions", session=stored, since="all"))
    [session], store = found, caller.context.store
    turns = paged(
        request,
        partial(session_turns, store, session),
        size=TURNS_A_PAGE,
        total=session.turns,
    )
    texts = None
    if may_read(caller):
        before = session_turns(store, session, 1, turns.first - 2) if turns.first > 1 else []
        texts = open_turns(
            caller, [turn.trace_key for turn in turns], before[0].trace_key if before else None
        )
    return page(
        request,
        "console/session.html",
        session=session,
        turns=turns,
        texts=texts,
        feedback=feedback_shown_on(caller, [turn.facts for turn in turns]),
        why_no_text=WHY_NO_TEXT,
    )
