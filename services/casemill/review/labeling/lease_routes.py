"""The lease API, which the labeling page and outside queues both use."""

from fastapi import APIRouter

from casemill.lib.errors import Forbidden, NotFound
from casemill.platform.web.auth import Caller, Labeler, tenant_aware
from casemill.review.labeling.hooks import WORDS_FLAGGED
from casemill.review.labeling.queue import TaskQueue, annotator_of
from casemill.review.labeling.skips import undo_skip
from casemill.review.labeling.subjects import read_subject, require_markable
from casemill.review.labeling.tables.tasks import TransitionRow
from casemill.review.labeling.task import Submission, Task
from casemill_contracts.api.access import Role
from casemill_contracts.api.labels import Judgement, LabelSource
from casemill_contracts.api.leases import (
    Done,
    LabelSubmitted,
    Lease,
    LeaseOffer,
    LeaseRenewal,
    LeaseRequest,
    PrivacyFlag,
)

router = APIRouter(prefix="/v1/leases", tags=["labeling"])


def _offered(caller: Caller, task: Task) -> Lease | None:
    if (subject := read_subject(caller, task)) is None:
        return None
    guideline = caller.context.shared(TaskQueue).guideline_of(caller, task.state.lease_id)
    return Lease(
        **dict(subject.text()),
        lease_id=task.state.lease_id,
        expires_at=task.state.expires_at,
        guideline=guideline.text,
        guideline_version=guideline.version,
        codes=guideline.codes,
        descriptions=guideline.descriptions,
    )


def _grant(caller: Caller, lease_id: str) -> TransitionRow:
    grant = caller.context.shared(TaskQueue).grant(caller, lease_id)
    if grant is None or not (grant.actor == annotator_of(caller) or caller.may(Role.CURATOR)):
        raise NotFound("You have no such lease. Ask for a new one.")
    return grant


@router.post("")
@tenant_aware
def take_lease(caller: Labeler, wanted: LeaseRequest | None = None) -> LeaseOffer:
    """Lease the next task, or get again the one you hold. `lease` is null when none waits for you."""
    annotator = (wanted and wanted.annotator) or annotator_of(caller)
    if annotator != annotator_of(caller) and not caller.may(Role.CURATOR):
        raise Forbidden("Only a curator's token can lease for another annotator.")
    queue = caller.context.shared(TaskQueue)
    while task := queue.lease(caller, annotator):
        if lease := _offered(caller, task):  # unless it was withdrawn this instant
            return LeaseOffer(lease=lease)
    return LeaseOffer(lease=None)


@router.post("/{lease_id}/renew")
@tenant_aware
def renew_lease(lease_id: str, caller: Labeler) -> LeaseRenewal:
    """Say that work is in progress, which starts the lease's time anew."""
    with caller.context.shared(TaskQueue).changing("lease", _grant(caller, lease_id).task_id) as task:
        task.renew(lease_id, caller.context.settings.labeling.lease)
    return LeaseRenewal(expires_at=task.state.expires_at)


@router.post("/{lease_id}/release")
@tenant_aware
def release_lease(lease_id: str, caller: Labeler, skip: bool = False) -> Done:
    """Give the task back. With `skip`, you are not offered it again."""
    grant = _grant(caller, lease_id)
    with caller.context.shared(TaskQueue).changing("lease", grant.task_id) as task:
        task.release(lease_id, grant.actor, skip=skip)
    return Done()


@router.post("/{lease_id}/unskip")
@tenant_aware
def unskip_lease(lease_id: str, caller: Labeler) -> LeaseOffer:
    """Undo a skip: lease that task again, and give back the one you hold.

    `lease` is null if someone else has taken or finished it. You then keep the one you hold.
    """
    task = undo_skip(caller, _grant(caller, lease_id))
    return LeaseOffer(lease=_offered(caller, task) if task else None)


@router.post("/{lease_id}/label")
@tenant_aware
def submit_label(
    lease_id: str,
    judgement: Judgement,
    caller: Labeler,
    source: LabelSource = "human",
    amend: bool = False,
    revision: int | None = None,
) -> LabelSubmitted:
    """Submit a label. It is safe to repeat, and outlasts the lease. `amend` revises one just given, at `revision`."""
    queue, grant = caller.context.shared(TaskQueue), _grant(caller, lease_id)
    cleaned = queue.cleaned(judgement)
    caller.audit("label.submit", [grant.sample_id or grant.task_id])
    submission = Submission(grant.actor, cleaned, source, guideline_version=grant.guideline_version)
    within = caller.context.settings.labeling.lease
    with queue.changing("label", grant.task_id) as task:
        require_markable(caller.context.store, task.row, cleaned)
        change = task.amend(submission, within, revision) if amend else task.submit(submission, "labelled")
        # The task's new state stays unsaid, since it would give the other label away.
        return LabelSubmitted(label=change)


@router.post("/{lease_id}/privacy-flag")
@tenant_aware
def flag_leased(lease_id: str, caller: Labeler, flag: PrivacyFlag | None = None) -> Done:
    """Report personal data in the task.

    With `words`, whatever holds them is withheld until a curator decides. Without, its whole session is withdrawn.
    """
    grant = _grant(caller, lease_id)
    if flag and flag.words:
        caller.context.ask(WORDS_FLAGGED)(caller, grant.sample_id, grant.actor, flag)
        return release_lease(lease_id, caller)
    caller.context.shared(TaskQueue).flag(caller, grant.task_id, grant.actor, (flag or PrivacyFlag()).kind)
    return Done()
