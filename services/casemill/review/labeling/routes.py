"""The API for those who run the queue: its tasks, adjudication, agreement, and labels in and out."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query

from casemill.lib.files.sheets import csv_lines, shortened
from casemill.platform.web.auth import Caller, Curator, Viewer
from casemill.platform.web.responses import CsvSheet, JsonLines
from casemill.review.labeling.agreement import agreement
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.hooks import WORDS_FLAGGED
from casemill.review.labeling.importing import import_rows
from casemill.review.labeling.lease_routes import annotator_of
from casemill.review.labeling.queue import Queue
from casemill.review.labeling.rows import CHECK_COLUMNS
from casemill.review.labeling.subjects import Subject, subjects
from casemill.review.labeling.tables import labels, tasks
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.task import Submission
from casemill.traffic.assembly.public import of_samples
from casemill_contracts.api.labeling import (
    AnnotatorAgreement,
    ExportedLabel,
    ExportedTask,
    FlagOutcome,
    Guideline,
    ImportedLabels,
    Judgement,
    LabelExport,
    LabelImport,
    PrivacyFlag,
    Rejection,
    ShownTask,
    TaskExport,
    TaskFilter,
    TaskOutcome,
    TaskSummary,
)

router = APIRouter(prefix="/v1", tags=["labeling"])

T = TypeVar("T")
Version = Annotated[
    str | None, Query(max_length=40, description="The guideline that you read. By default, today's.")
]
Seen = Annotated[
    int | None,
    Query(description="How many labels and revisions by others you saw. It is refused if there are more."),
]

_TO_FILL = ("label", "annotator", "critical", "codes", "corrected_answer", *CHECK_COLUMNS, "note")
_LABEL_COLUMNS = (
    *("sample_id", "label", "annotator", "source", "critical", "codes", "corrected_answer", "note", "checks"),
    *("deciding", "accepted", "guideline_version", "at", "label_id", "request_id"),
)


@router.post("/labels")
def import_labels(body: LabelImport, caller: Curator) -> ImportedLabels:
    """Import up to 5,000 rows. The reply has a `status` for each, and a `reason` if it was refused."""
    defaults = body.model_dump(include={"annotator", "source"}, exclude_none=True)
    return import_rows(caller, body.rows, defaults, replace=body.replace)


@router.get("/labels", response_model=None)
def export_labels(
    wanted: Annotated[LabelExport, Query()], caller: Curator
) -> JsonLines[ExportedLabel] | CsvSheet:
    """Each annotator's label, or only the accepted ones, in a form that can be imported."""
    condition, parameters = of_samples(caller.context, wanted.where)
    current = labels.current_labels(caller.context.store, condition, **parameters)
    chosen = (
        ExportedLabel.model_validate(dict(label, sample_id=label.output_id or label.sample_id))
        for label in current
        if label.accepted or not wanted.accepted
    )
    rows = _audited(caller, "label.export", chosen, lambda label: label.sample_id)
    if wanted.format == "csv":
        return CsvSheet("labels", csv_lines(_LABEL_COLUMNS, (row.model_dump(mode="json") for row in rows)))
    return JsonLines[ExportedLabel](rows)


@router.get("/labels/agreement")
def label_agreement(caller: Viewer, guideline_version: str | None = None) -> JsonLines[AnnotatorAgreement]:
    """Kappas with 95% intervals, for each source and field, and for each pair of annotators."""
    return JsonLines[AnnotatorAgreement](
        agreement(labels.blind_ratings(caller.context.store, guideline_version))
    )


@router.get("/guidelines")
def list_guidelines(caller: Viewer) -> JsonLines[Guideline]:
    """Every version of the guideline with its text and failure codes, the oldest first."""
    return JsonLines[Guideline](caller.context.shared(Guidelines).listed())


@router.get("/tasks")
def list_tasks(wanted: Annotated[TaskFilter, Query()], caller: Viewer) -> JsonLines[TaskSummary]:
    """Tasks without their text: the picked ones, and then the rest in their random order."""
    return JsonLines[TaskSummary](
        tasks.summaries(caller.context.store, caller.context.now(), [wanted.state] if wanted.state else [])
    )


@router.get("/tasks/export", response_model=None)
def export_tasks(
    wanted: Annotated[TaskExport, Query()], caller: Curator
) -> JsonLines[ExportedTask] | CsvSheet:
    """Waiting tasks with their text, in order, to be labelled elsewhere. They show no stratum or label."""
    store = caller.context.store
    waiting = subjects(store, tasks.waiting(store)[: wanted.limit])
    found = _audited(caller, "task.export", waiting, lambda subject: subject.task.subject_id)
    stamp = {"guideline_version": caller.context.shared(Guidelines).current.version}
    if wanted.format == "csv":
        rows = (_sheet_row(subject) | stamp for subject in found)
        return CsvSheet("tasks", csv_lines(("sample_id", "conversation", *_TO_FILL, *stamp), rows))
    return JsonLines[ExportedTask](ExportedTask(**dict(subject.text()) | stamp) for subject in found)


@router.get("/tasks/{key}")
def show_task(key: str, caller: Curator) -> ShownTask:
    """A task's labels, with every revision, and its transitions. The key may be a sample's id."""
    queue = caller.context.shared(Queue)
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


@router.post("/tasks/{key}/adjudication")
def adjudicate(
    key: str, judgement: Judgement, caller: Curator, guideline_version: Version = None, seen: Seen = None
) -> TaskOutcome:
    """Decide a disagreement, having seen its labels. They are kept beside yours."""
    queue = caller.context.shared(Queue)
    submission = Submission(
        annotator_of(caller), queue.cleaned(judgement), deciding=True, guideline_version=guideline_version
    )
    with queue.changing("adjudicate", key) as task:
        task.require_unchanged(submission.annotator, seen)
        task.submit(submission, "reviewed")
        caller.audit("label.adjudicate", [task.row.subject_id])
    return TaskOutcome(state=task.state.state)


@router.post("/tasks/{key}/rejection")
def reject(key: str, rejection: Rejection, caller: Curator, seen: Seen = None) -> TaskOutcome:
    """Close a task that cannot be judged. Its labels are kept, and no longer count."""
    comment = caller.context.redactor.text(rejection.reason, deep=True)
    with caller.context.shared(Queue).changing("reject", key) as task:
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
        task = next(iter(caller.context.shared(Queue).load([key, tasks.task_id(key)]).values()), None)
        sample_id, state = (task.row.sample_id, task.state.state) if task else (key, "created")
        leak_id = caller.context.ask(WORDS_FLAGGED)(caller, sample_id, annotator_of(caller), flag)
        return FlagOutcome(state=state, others=[], leak_id=leak_id)
    others = caller.context.shared(Queue).flag(
        caller, key, annotator_of(caller), (flag or PrivacyFlag()).kind
    )
    return FlagOutcome(state="rejected", others=others)


def _sheet_row(subject: Subject) -> dict[str, str]:
    transcript = "\n\n".join(f"[{speaker}] {words}" for speaker, words in subject.turns())
    return {"sample_id": subject.task.subject_id, "conversation": shortened(transcript)}


def _audited(caller: Caller, action: str, rows: Iterator[T], id_of: Callable[[T], str]) -> Iterator[T]:
    while part := list(islice(rows, 200)):
        caller.audit(action, map(id_of, part))
        yield from part
