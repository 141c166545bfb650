"""Labeling and flagging the requests that a person has in front of them, rather than the queue's next."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from casemill.lib.errors import Conflict
from casemill.platform.web.auth import Caller
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.queue import TaskQueue, annotator_of
from casemill.review.labeling.subjects import read_subject
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.tables.tasks import task_id
from casemill.review.labeling.task import Task
from casemill.traffic.redaction.public import SampleFacts, may_read
from casemill_contracts.api.leases import Leak
from casemill_contracts.api.tasks import TaskStatus


class LabelsSoFar(NamedTuple):
    task_id: str
    state: TaskStatus
    labels: list[LabelRow]
    """Each annotator's latest. While a second blind label is due, only the caller's own."""
    given: int
    needed: int
    standing: str
    """The id of the label that was accepted."""
    open_to_caller: bool


def _task(caller: Caller, sample_id: str) -> Task | None:
    return caller.context.shared(TaskQueue).load([task_id(sample_id)]).get(task_id(sample_id))


def _takes_a_label(task: Task, annotator: str) -> bool:
    return not task.has_label_by(annotator) and task.state.resting not in (
        "accepted",
        "rejected",
        "review_required",
    )


def labels_so_far(caller: Caller, sample_id: str, *, with_text: bool) -> LabelsSoFar | None:
    """For a sample that the caller may see. Ask `with_text` only once reading it has been audited."""
    if (task := _task(caller, sample_id)) is None:
        return None
    own, resting = annotator_of(caller), task.state.resting
    latest = {
        label.turn: label for label in sorted(task.labels, key=lambda label: (label.turn, label.revision))
    }
    shown = [e for e in latest.values() if resting in ("accepted", "review_required") or e.annotator == own]
    if not (with_text and may_read(caller)):
        shown = [
            each.model_copy(update={"corrected_answer": "", "note": "", "checks": None}) for each in shown
        ]
    return LabelsSoFar(
        task.row.task_id,
        resting,
        shown if resting != "rejected" else [],
        len(latest),
        task.row.labels_needed,
        task.state.label_id if resting == "accepted" else "",
        _takes_a_label(task, own),
    )


def lease_sample(caller: Caller, sample_id: str) -> bool:
    """Take this sample's task out of turn. False if it needs no label from the caller."""
    context, annotator = caller.context, annotator_of(caller)
    with context.shared(TaskQueue).changing_all("manual", [sample_id]) as found:
        task = found.get(sample_id)
        if task is None or not _takes_a_label(task, annotator):
            return False
        if task.state.holder not in ("", annotator):
            raise Conflict("Someone else is labeling it right now. Look again in a few minutes.")
        if not task.state.holder:
            task.lease(annotator, context.settings.labeling.lease)
    return True


def labeling_form(caller: Caller, sample_id: str) -> dict[str, Any] | None:
    """What the labeling macros need, if the caller holds this sample's task."""
    task = _task(caller, sample_id)
    if not (task and task.state.holder == annotator_of(caller) and (subject := read_subject(caller, task))):
        return None
    lease = task.state.lease_id
    return {"subject": subject, "lease": lease, "rules": rules_of(caller, lease)}


def rules_of(caller: Caller, lease: str = "") -> dict[str, Any]:
    """A lease's guideline, or else today's, and its length. `before` is an older one of the caller's last label."""
    context = caller.context
    shown = context.shared(TaskQueue).guideline_of(caller, lease)
    guidelines, before = context.shared(Guidelines), None
    if lease and len(guidelines.listed()) > 1:
        sql = "SELECT argMax(guideline_version, at) FROM labels WHERE annotator = {name:String}"
        last = guidelines.named(str(context.store.scalar(sql, name=annotator_of(caller))))
        before = last if last.text and last.since < shown.since else None
    return dict(shown, before=before, lease=context.settings.labeling.lease)


def flag_requests(caller: Caller, requests: Sequence[SampleFacts], leak: Leak) -> None:
    """Withdraw these requests and their sessions, whether or not they are samples."""
    caller.context.shared(TaskQueue).flag_requests(caller, requests, annotator_of(caller), leak)
