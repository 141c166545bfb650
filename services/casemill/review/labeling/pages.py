"""The labeling page, and the page of one task."""

from typing import Annotated, Any, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response

from casemill.lib.errors import NotFound
from casemill.platform.web.auth import Caller, Curator, Labeler, tenant_aware
from casemill.platform.web.pages import page, see_other
from casemill.review.labeling.lease_routes import annotator_of, read_subject
from casemill.review.labeling.queue import Queue
from casemill.review.labeling.tables import tasks
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.task import Task
from casemill.review.labeling.task_routes import Seen, reject
from casemill_contracts.api.access import Role
from casemill_contracts.api.labels import Judgement
from casemill_contracts.api.leases import Leak
from casemill_contracts.api.tasks import Rejection

router = APIRouter(prefix="/labeling", include_in_schema=False)


def _form(caller: Caller, lease: str = "") -> dict[str, Any]:
    context = caller.context
    rules = context.shared(Queue).guideline_of(caller, lease)
    return {"rules": dict(rules, lease=context.settings.labeling.lease), "leaks": get_args(Leak)}


def _amendable(caller: Caller, lease: str) -> tuple[Task, LabelRow] | None:
    queue = caller.context.shared(Queue)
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
) -> Response:
    """`lease` is the one that this entry of the browser's history showed before."""
    if lease and _amendable(caller, lease):
        return see_other(f"/labeling/amend?{urlencode({'lease': lease})}")
    context, annotator = caller.context, annotator_of(caller)
    task = context.shared(Queue).held(caller, annotator)
    subject = task and read_subject(caller, task)
    values: dict[str, Any] = {
        "last": last,
        "late": late,
        "flagged": flagged,
        "left": tasks.left_for(context.store, annotator),
        "curating": caller.may(Role.CURATOR) and not context.tenants,
    }
    if task and subject:
        return page(
            request,
            "labeling/label.html",
            subject=subject,
            lease=task.state.lease_id,
            **values,
            **_form(caller, task.state.lease_id),
        )
    ready = tasks.next_for(context.store, annotator, context.now()) is not None
    return page(request, "labeling/start.html", ready=ready, **values, **_form(caller))


@router.post("/next")
@tenant_aware
def next_task(
    caller: Labeler, last: Annotated[str, Form()] = "", flagged: Annotated[bool, Form()] = False
) -> Response:
    """`last` is the lease under which a label was just given."""
    caller.context.shared(Queue).lease(caller, annotator_of(caller))
    query = urlencode({"flagged": "true"} if flagged else {"last": last} if last else {})
    return see_other(f"/labeling?{query}" if query else "/labeling")


@router.get("/showable")
@tenant_aware
def showable(caller: Labeler, task: str = "") -> Response:
    """An open page asks this, and takes the text off the screen once the reply is 404."""
    if not tasks.showable(caller.context.store, [task]):
        raise NotFound("This task's text is no longer shown.")
    return Response(status_code=204)


@router.get("/amend")
@tenant_aware
def amend(request: Request, caller: Labeler, lease: str = "") -> Response:
    task, label = _amendable(caller, lease) or (None, None)
    if not (task and label and (subject := read_subject(caller, task))):
        return see_other("/labeling?late=true")
    given = label.model_dump_json(include=set(Judgement.model_fields))
    return page(
        request,
        "labeling/amend.html",
        subject=subject,
        lease=lease,
        revision=label.revision,
        given=given,
        given_codes=label.codes,
        **_form(caller, lease),
    )


@router.get("/tasks/{key}")
def task_page(request: Request, key: str, caller: Curator) -> Response:
    queue = caller.context.shared(Queue)
    task = queue.get(key)
    subject = read_subject(caller, task)
    is_third = all(label.annotator != annotator_of(caller) for label in task.labels)
    return page(
        request,
        "labeling/task.html",
        task=task,
        subject=subject,
        seen=task.labels_besides(annotator_of(caller)),
        history=queue.history(task),
        deciding=subject and is_third and task.state.resting == "review_required",
        **_form(caller),
    )


@router.post("/tasks/{key}/rejection")
def reject_task(
    key: str, rejection: Annotated[Rejection, Form()], caller: Curator, seen: Seen = None
) -> Response:
    reject(key, rejection, caller, seen)
    return see_other("/labeling/queue")
