"""The API for deciding on one task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Query

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.web.auth import Caller, Curator
from casemill.review.labeling.hooks import WORDS_FLAGGED
from casemill.review.labeling.queue import TaskQueue, annotator_of
from casemill.review.labeling.subjects import require_markable
from casemill.review.labeling.tables import tasks
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.task import Submission, Task
from casemill_contracts.api.labels import Judgement, label_named
from casemill_contracts.api.leases import PrivacyFlag
from casemill_contracts.api.tasks import FlagOutcome, Rejection, ShownTask, TaskOutcome

router = APIRouter(prefix="/v1", tags=["labeling"])
Version = Annotated[
    str | None, Query(max_length=40, description="The guideline that you read. By default, today's.")
]
Seen = Annotated[
    int | None,
    Query(description="How many labels and revisions by others you saw. It is refused if there are more."),
]
Take = Annotated[
    str | None,
    Query(
        max_length=100, description="In place of a body: the label to take whole, by its id or its annotator."
    ),
]
Replaces = Annotated[
    str | None, Query(description="The `label_id` that you saw stand. It is refused if another does.")
]


@router.get("/tasks/{key}")
def show_task(key: str, caller: Curator) -> ShownTask:
    """A task's labels, with every revision, and its transitions. The key may be a sample's id."""
    queue = caller.context.shared(TaskQueue)
    task = queue.get(key)
    shown: list[LabelRow] = []
    if tasks.showable(caller.context.store, [task.row.task_id]):
        caller.audit("label.read", [task.row.subject_id])
        shown = sorted(task.labels, key=lambda label: (label.turn, label.revision))
    return ShownTask(
        **dict(task.row),
        state=task.state.state,
        label_id=task.state.label_id,
        agreement=task.state.agreement,
        labels=shown,
        transitions=queue.history(task),
    )


@contextmanager
def _deciding(
    caller: Caller, action: str, key: str, judgement: Judgement | None, take: str | None, version: str | None
) -> Iterator[tuple[Task, Submission]]:
    """The task, and the caller's own judgement of it or the one that they take."""
    if (judgement is None) == (take is None):
        raise BadInput("Send either a judgement, or `take` with the label to accept.")
    queue, store = caller.context.shared(TaskQueue), caller.context.store
    judgement = judgement and queue.cleaned(judgement)
    with queue.changing(action, key) as task:
        if judgement is None:
            if not tasks.showable(store, [task.row.task_id]):
                raise Conflict("The task's text is no longer shown, so none of its labels can be taken.")
            if (taken := label_named(task.labels, take or "")) is None:
                raise NotFound("The task has no such label or annotator. `casemill tasks show` lists them.")
            judgement = taken.judgement()
        require_markable(store, task.row, judgement)
        yield task, Submission(annotator_of(caller), judgement, deciding=True, guideline_version=version)
        caller.audit(f"label.{action}", [task.row.subject_id])


@router.post("/tasks/{key}/adjudication")
def adjudicate(
    key: str,
    caller: Curator,
    judgement: Judgement | None = None,
    take: Take = None,
    guideline_version: Version = None,
    seen: Seen = None,
) -> TaskOutcome:
    """Decide a disagreement, having seen its labels. They are kept beside yours."""
    with _deciding(caller, "adjudicate", key, judgement, take, guideline_version) as (task, submission):
        task.require_unchanged(submission.annotator, seen)
        task.submit(submission, "reviewed")
    return TaskOutcome(state=task.state.state)


@router.post("/tasks/{key}/correction")
def correct(
    key: str,
    caller: Curator,
    judgement: Judgement | None = None,
    take: Take = None,
    guideline_version: Version = None,
    seen: Seen = None,
    replaces: Replaces = None,
) -> TaskOutcome:
    """Overrule the label that stands for a task. Every label is kept, and the estimate and the case follow yours."""
    with _deciding(caller, "correct", key, judgement, take, guideline_version) as (task, submission):
        task.correct(submission, seen, replaces)
    return TaskOutcome(state=task.state.state)


@router.post("/tasks/{key}/rejection")
def reject(key: str, rejection: Rejection, caller: Curator, seen: Seen = None) -> TaskOutcome:
    """Close a task that cannot be judged. Its labels are kept, and no longer count."""
    comment = caller.context.redactor.text(rejection.reason, deep=True)
    with caller.context.shared(TaskQueue).changing("reject", key) as task:
        task.require_unchanged(annotator_of(caller), seen)
        caller.audit("task.reject", [task.row.subject_id])
        task.reject(annotator_of(caller), "cannot be judged", comment)
    return TaskOutcome(state=task.state.state)


@router.post("/tasks/{key}/privacy-flag")
def flag_task(key: str, caller: Curator, flag: PrivacyFlag | None = None) -> FlagOutcome:
    """Report personal data in a task or in any sample.

    With `words`, whatever holds them is withheld until a curator decides. Without, its whole session is withdrawn.
    """
    if flag and flag.words:
        task = next(iter(caller.context.shared(TaskQueue).load([key, tasks.task_id(key)]).values()), None)
        sample_id, state = (task.row.sample_id, task.state.state) if task else (key, "created")
        leak_id = caller.context.ask(WORDS_FLAGGED)(caller, sample_id, annotator_of(caller), flag)
        return FlagOutcome(state=state, others=[], leak_id=leak_id)
    others = caller.context.shared(TaskQueue).flag(
        caller, key, annotator_of(caller), (flag or PrivacyFlag()).kind
    )
    return FlagOutcome(state="rejected", others=others)
