"""The labeling page, and the page of one task."""

from datetime import timedelta
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import JSONResponse

from casemill.lib.graders.wording import describe
from casemill.platform.web.auth import Caller, Curator, Labeler, tenant_aware
from casemill.platform.web.pages import link, page, see_other
from casemill.review.labeling.by_request import rules_of
from casemill.review.labeling.queue import TaskQueue, annotator_of
from casemill.review.labeling.skips import skipped_leases
from casemill.review.labeling.subjects import read_subject
from casemill.review.labeling.tables import tasks
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.task import Task
from casemill.review.labeling.task_routes import Seen, reject
from casemill_contracts.api.access import Role
from casemill_contracts.api.leases import Leak
from casemill_contracts.api.tasks import Rejection

router = APIRouter(prefix="/labeling", include_in_schema=False)

_REOPENED_WITHIN = timedelta(days=4)
"""For how long the page of a lease still opens, so that a draft outlasts a weekend."""


def _form(caller: Caller, lease: str = "") -> dict[str, Any]:
    return {"rules": rules_of(caller, lease), "leaks": get_args(Leak)}


def _left_open(caller: Caller, lease: str) -> Task | None:
    """The task of the caller's recent lease, ended or not, if they have not labelled it."""
    context, annotator = caller.context, annotator_of(caller)
    grant = context.shared(TaskQueue).grant(caller, lease) if lease else None
    if not (grant and grant.actor == annotator and context.now() - grant.at < _REOPENED_WITHIN):
        return None
    task = context.shared(TaskQueue).get(grant.task_id)
    return (
        None if task.has_label_by(annotator) or not tasks.showable(context.store, [grant.task_id]) else task
    )


def _amendable(caller: Caller, lease: str) -> tuple[Task, LabelRow] | None:
    queue = caller.context.shared(TaskQueue)
    task = queue.get(grant.task_id) if (grant := queue.grant(caller, lease)) else None
    label = task and task.amendable(annotator_of(caller), "human", caller.context.settings.labeling.lease)
    return (task, label) if task and label else None


@router.get("")
@tenant_aware
def labeling(
    request: Request,
    caller: Labeler,
    last: str = "",
    late: bool = False,
    lease: str = "",
    flagged: bool = False,
    skipped: str = "",
) -> Response:
    """`lease` is the one that this entry of the browser's history showed before, and `skipped` one to offer back."""
    if lease and _amendable(caller, lease):
        return see_other(link("/labeling/amend", lease=lease))
    context, annotator = caller.context, annotator_of(caller)
    task = _left_open(caller, lease)
    if task and task.is_skipped_by(annotator):
        task, skipped = None, lease
    task = task or context.shared(TaskQueue).held(caller, annotator)
    subject = task and read_subject(caller, task)
    values: dict[str, Any] = {
        "last": last,
        "late": late,
        "flagged": flagged,
        "skipped": skipped,
        "left": context.shared(TaskQueue).left_for(caller, annotator),
        "curating": caller.may(Role.CURATOR) and not context.tenants,
    }
    if task and subject:
        ended = task.state.holder != annotator
        lease = lease if ended else task.state.lease_id
        return page(
            request,
            "labeling/label.html",
            subject=subject,
            lease=lease,
            ended=ended,
            **values,
            **_form(caller, lease),
        )
    ready = context.shared(TaskQueue).has_next(caller, annotator)
    skips = [] if ready else skipped_leases(context.store, annotator)
    return page(request, "labeling/start.html", ready=ready, skips=skips, **values, **_form(caller))


@router.post("/next")
@tenant_aware
def next_task(
    caller: Labeler,
    last: Annotated[str, Form()] = "",
    skipped: Annotated[str, Form()] = "",
    flagged: Annotated[bool, Form()] = False,
) -> Response:
    """`last` is the lease under which a label was just given, and `skipped` one that was just skipped."""
    caller.context.shared(TaskQueue).lease(caller, annotator_of(caller))
    return see_other(link("/labeling", last=last, skipped=skipped, flagged="true" if flagged else None))


@router.get("/showable")
@tenant_aware
def showable(caller: Labeler, task: Annotated[tuple[str, ...], Query(max_length=100)] = ()) -> Response:
    """An open page asks this. It drops the text and drafts of all other tasks, and of any other reader."""
    found = tasks.showable(caller.context.store, task)
    return JSONResponse({"reader": caller.name, "tasks": [row.task_id for row in found]})


@router.get("/amend")
@tenant_aware
def amend(request: Request, caller: Labeler, lease: str = "") -> Response:
    task, label = _amendable(caller, lease) or (None, None)
    if not (task and label and (subject := read_subject(caller, task))):
        return see_other("/labeling?late=true")
    return page(
        request, "labeling/amend.html", subject=subject, lease=lease, given=label, **_form(caller, lease)
    )


@router.get("/tasks/{key}")
def task_page(request: Request, key: str, caller: Curator, correct: bool = False) -> Response:
    queue = caller.context.shared(TaskQueue)
    task = queue.get(key)
    subject = read_subject(caller, task)
    deciding = task.state.resting == "review_required" and not task.has_label_by(annotator_of(caller))
    standing = next((label for label in task.labels if label.label_id == task.state.label_id), None)
    return page(
        request,
        "labeling/task.html",
        task=task,
        subject=subject,
        seen=task.labels_besides(annotator_of(caller)),
        history=queue.history(task),
        standing=standing,
        describe=describe,
        decision="adjudication" if deciding else "correction" if correct and standing else "",
        **_form(caller),
    )


@router.post("/tasks/{key}/rejection")
def reject_task(
    key: str, rejection: Annotated[Rejection, Form()], caller: Curator, seen: Seen = None
) -> Response:
    reject(key, rejection, caller, seen)
    return see_other("/labeling/queue")
