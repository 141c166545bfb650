"""The console's list of snapshots, and the form that freezes one."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import AwareDatetime

from casemill.lib.errors import Conflict
from casemill.platform.web.auth import Curator, Viewer
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.review.curation.describing import described
from casemill.review.curation.editing import Editor
from casemill.review.curation.routes.snapshots import create_snapshot
from casemill.review.curation.tables import snapshots
from casemill_contracts.api.snapshots import NewSnapshot

router = APIRouter(include_in_schema=False)


@router.get("/snapshots")
def snapshots_page(request: Request, caller: Viewer) -> Response:
    store = caller.context.store
    rows = paged(request, snapshots.newest_first(store))
    opened_at = caller.context.now()
    return page(
        request, "curation/snapshots.html", snapshots=described(store, rows), rows=rows, opened_at=opened_at
    )


@router.post("/snapshots")
def create(
    caller: Curator,
    alias: Annotated[str, Form()],
    holdout: Annotated[int, Form(ge=0, le=100)] = 0,
    opened_at: Annotated[AwareDatetime | None, Form()] = None,
) -> Response:
    context, alias = caller.context, alias.strip()
    with context.shared(Editor).lock:
        moves = snapshots.alias_history(context.store, alias)
        if moves and opened_at and moves[-1].at > opened_at:
            raise Conflict(
                f"This alias has changed since you opened the page: {moves[-1].by} moved it. "
                "Freeze again to move it anyway."
            )
        made = create_snapshot(NewSnapshot(alias=alias, holdout=holdout / 100), caller)
    return see_other(f"/snapshots/{made.snapshot_id}")
