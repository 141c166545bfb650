"""The lease API, which the labeling page and outside queues both use."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from casemill.lib.errors import Forbidden, NotFound
from casemill.platform.tables.access import Role
from casemill.platform.web.auth import Caller, Labeler, tenant_aware
from casemill.review.labeling.judgement import Annotator, Judgement, Leak, annotator_name
from casemill.review.labeling.queue import Queue
from casemill.review.labeling.subjects import Subject, subjects
from casemill.review.labeling.tables.labels import LabelSource
from casemill.review.labeling.tables.tasks import Transition
from casemill.review.labeling.task import Submission, Task

router = APIRouter(prefix="/v1/leases", tags=["labeling"])


class LeaseRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    annotator: Annotator | None = None
    """Whom an outside queue asks for, with a curator's token. By default, the token's name."""


class Flag(BaseModel):
    kind: Leak = "other"


def annotator_of(caller: Caller) -> str:
    return annotator_name(caller.name)


def read_subject(caller: Caller, task: Task) -> Subject | None:
    subject = next(subjects(caller.context.store, [task.row]), None)
    if subject:
        caller.audit("task.read", [task.row.subject_id])
    return subject


def _grant(caller: Caller, lease_id: str) -> Transition:
    grant = caller.context.shared(Queue).grant(caller, lease_id)
    if grant is None or not (grant.actor == annotator_of(caller) or caller.may(Role.CURATOR)):
        raise NotFound("You have no such lease. Ask for a new one.")
    return grant


@router.post("")
@tenant_aware
def take_lease(caller: Labeler, wanted: LeaseRequest | None = None) -> dict[str, Any]:
    """Lease the next task, or get again the one you hold. `lease` is null when none waits for you."""
    annotator = (wanted and wanted.annotator) or annotator_of(caller)
    if annotator != annotator_of(caller) and not caller.may(Role.CURATOR):
        raise Forbidden("Only a curator's token can lease for another annotator.")
    settings = caller.context.settings.labeling
    while task := caller.context.shared(Queue).lease(caller, annotator):
        if subject := read_subject(caller, task):  # unless it was withdrawn this instant
            lease = task.state.model_dump(include={"lease_id", "expires_at"})
            rules = settings.model_dump(include={"guideline", "guideline_version", "codes"})
            return {"lease": lease | subject.to_json() | rules}
    return {"lease": None}


@router.post("/{lease_id}/renew")
@tenant_aware
def renew_lease(lease_id: str, caller: Labeler) -> dict[str, Any]:
    """Say that work is in progress, which starts the lease's time anew."""
    with caller.context.shared(Queue).changing("lease", _grant(caller, lease_id).task_id) as task:
        task.renew(lease_id, caller.context.settings.labeling.lease)
    return {"expires_at": task.state.expires_at}


@router.post("/{lease_id}/release")
@tenant_aware
def release_lease(lease_id: str, caller: Labeler, skip: bool = False) -> dict[str, Any]:
    """Give the task back. With `skip`, you are not offered it again."""
    with caller.context.shared(Queue).changing("lease", _grant(caller, lease_id).task_id) as task:
        task.release(lease_id, skip=skip)
    return {}


@router.post("/{lease_id}/label")
@tenant_aware
def submit_label(
    lease_id: str, judgement: Judgement, caller: Labeler, source: LabelSource = "human", amend: bool = False
) -> dict[str, str]:
    """Submit a label. It is safe to repeat, and outlasts the lease. `amend` revises one that was just given."""
    queue, grant = caller.context.shared(Queue), _grant(caller, lease_id)
    submission = Submission(grant.actor, queue.cleaned(judgement), source)
    caller.audit("label.submit", [grant.sample_id or grant.task_id])
    with queue.changing("label", grant.task_id) as task:
        replace = amend and task.amendable(grant.actor, source, caller.context.settings.labeling.lease)
        # The task's new state stays unsaid, since it would give the other label away.
        return {"label": task.submit(submission, "labelled", replace=bool(replace))}


@router.post("/{lease_id}/privacy-flag")
@tenant_aware
def flag_leased(lease_id: str, caller: Labeler, flag: Flag | None = None) -> dict[str, Any]:
    """Report personal data in the task. Its sample leaves every queue and export."""
    grant = _grant(caller, lease_id)
    caller.context.shared(Queue).flag(caller, grant.task_id, grant.actor, (flag or Flag()).kind)
    return {}
