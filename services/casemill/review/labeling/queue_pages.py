"""The curator's view of the queue."""

from functools import partial
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Form, Request, Response

from casemill.lib.errors import BadInput
from casemill.platform.web.auth import Curator
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.wording import refusing
from casemill.review.labeling.agreement import agreement
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.queue import annotator_of
from casemill.review.labeling.tables import tasks
from casemill.review.labeling.tables.labels import accepted_labels, blind_ratings
from casemill.review.labeling.team import settling
from casemill.review.labeling.team.tables import AnchorRow
from casemill.traffic.redaction.public import sample_openings
from casemill_contracts.api.tasks import TaskStatus
from casemill_contracts.api.team import SettlingOrder

router = APIRouter(prefix="/labeling", include_in_schema=False)

_WAITING = tuple(each for each in get_args(TaskStatus) if each not in ("accepted", "rejected"))


@router.get("/queue")
def queue_overview(
    request: Request,
    caller: Curator,
    state: TaskStatus | Literal["waiting"] | None = None,
    guideline_version: str = "",
) -> Response:
    store, now = caller.context.store, caller.context.now()
    counts = tasks.task_counts(store, now)
    counts["waiting"] = sum(counts[each] for each in _WAITING)
    state = state or ("review_required" if counts["review_required"] else "waiting")
    states = _WAITING if state == "waiting" else (state,)
    unsettled = settling.unsettled(caller.context)
    listed = (
        paged(request, unsettled)
        if state == "submitted"
        else paged(request, partial(tasks.summaries, store, now, states), total=counts[state])
    )
    accepted = [task for task in listed if state == "accepted" and not task.output_id]
    anchors = store.among(AnchorRow, "task_id", (task.task_id for task in accepted))
    guidelines = caller.context.shared(Guidelines)
    return page(
        request,
        "labeling/queue.html",
        counts=counts,
        flags=store.scalar("SELECT count() FROM leaks WHERE state = 'flagged'"),
        state=state,
        guideline=guidelines.current,
        versions=guidelines.listed(),
        guideline_version=guideline_version,
        own_name=annotator_of(caller),
        stuck=sum(task.is_stuck for task in unsettled),
        accepted=accepted_labels(store, (task.sample_id for task in accepted)),
        anchors={anchor.task_id for anchor in anchors if anchor.state == "active"},
        listed=listed,
        openings=sample_openings(caller, (task.sample_id for task in listed)),
        agreement=list(agreement(blind_ratings(store, guideline_version))),
    )


@router.post("/queue/settlements")
def settle_tasks(caller: Curator, chosen: Annotated[tuple[str, ...], Form()] = ()) -> Response:
    """Each that was chosen is a task's id and that of the label beside it."""
    if not chosen:
        raise BadInput("Tick the tasks to settle first.")
    task_ids, _, label_ids = zip(*(each.partition(" ") for each in chosen), strict=True)
    with refusing():
        wanted = SettlingOrder(tasks=task_ids, label_ids=label_ids)
    settling.settle(caller, wanted)
    return see_other("/labeling/queue?state=submitted")
