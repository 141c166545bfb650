"""The curator's view of the queue."""

from functools import partial
from typing import Literal, get_args

from fastapi import APIRouter, Request, Response

from casemill.platform.web.auth import Curator
from casemill.platform.web.pages import page
from casemill.platform.web.paging import paged
from casemill.review.labeling.agreement import agreement
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.tables import tasks
from casemill.review.labeling.tables.labels import blind_ratings
from casemill.traffic.redaction.public import sample_openings
from casemill_contracts.api.tasks import TaskStatus

router = APIRouter(prefix="/labeling", include_in_schema=False)

_WAITING = tuple(each for each in get_args(TaskStatus) if each not in ("accepted", "rejected"))


@router.get("/queue")
def queue_overview(
    request: Request, caller: Curator, state: TaskStatus | Literal["waiting"] | None = None
) -> Response:
    store, now = caller.context.store, caller.context.now()
    counts = tasks.task_counts(store, now)
    counts["waiting"] = sum(counts[each] for each in _WAITING)
    state = state or ("review_required" if counts["review_required"] else "waiting")
    states = _WAITING if state == "waiting" else (state,)
    listed = paged(request, partial(tasks.summaries, store, now, states), total=counts[state])
    return page(
        request,
        "labeling/queue.html",
        counts=counts,
        flags=store.scalar("SELECT count() FROM leaks WHERE state = 'flagged'"),
        state=state,
        guideline=caller.context.shared(Guidelines).current,
        listed=listed,
        openings=sample_openings(caller, (task.sample_id for task in listed)),
        agreement=list(agreement(blind_ratings(store, None))),
    )
