"""The API for those who run the queue: its tasks, adjudication, agreement, and labels in and out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from casemill.platform.web.auth import Caller, Curator, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.labeling.agreement import agreement
from casemill.review.labeling.importing import import_rows
from casemill.review.labeling.judgement import Judgement
from casemill.review.labeling.lease_routes import Flag, annotator_of
from casemill.review.labeling.queue import Queue
from casemill.review.labeling.rows import CHECK_COLUMNS
from casemill.review.labeling.sheets import csv_lines, shortened
from casemill.review.labeling.subjects import Subject, subjects
from casemill.review.labeling.tables import labels, tasks
from casemill.review.labeling.tables.labels import LabelRow, LabelSource
from casemill.review.labeling.tables.tasks import State
from casemill.review.labeling.task import Submission

router = APIRouter(prefix="/v1", tags=["labeling"])

MAX_IMPORT_ROWS = 5000
Format = Literal["jsonl", "csv"]

_TO_FILL = ("label", "annotator", "critical", "codes", "corrected_answer", *CHECK_COLUMNS, "note")
_LABEL_COLUMNS = (
    *("sample_id", "label", "annotator", "source", "critical", "codes", "corrected_answer", "note", "checks"),
    *("deciding", "accepted", "guideline_version", "at", "label_id", "request_id"),
)


class Import(BaseModel):
    rows: list[dict[str, Any]] = Field(max_length=MAX_IMPORT_ROWS)
    annotator: str | None = None
    """For rows that name none."""
    source: LabelSource | None = None
    """For rows that name none; otherwise they are `human`."""
    replace: bool = False
    """Whether a changed row revises its annotator's earlier label, or is refused."""


class Rejection(BaseModel):
    reason: str = Field(min_length=1, max_length=1000)


@router.post("/labels")
def import_labels(body: Import, caller: Curator) -> dict[str, Any]:
    """Import up to 5,000 rows. The reply has a `status` for each, and a `reason` if it was refused."""
    defaults = body.model_dump(include={"annotator", "source"}, exclude_none=True)
    return {
        "rows": [each._asdict() for each in import_rows(caller, body.rows, defaults, replace=body.replace)]
    }


@router.get("/labels")
def export_labels(caller: Curator, format: Format = "jsonl", accepted: bool = False) -> Response:
    """Each annotator's label, or only the accepted ones, in a form that can be imported."""
    rows = (
        label.model_dump(mode="json", include=set(_LABEL_COLUMNS))
        | {"sample_id": label.output_id or label.sample_id}
        for label in labels.current_labels(caller.context.store)
        if label.accepted or not accepted
    )
    audited = _audited(caller, "label.export", rows)
    return _sheet("labels", _LABEL_COLUMNS, audited) if format == "csv" else JsonLines(audited)


@router.get("/labels/agreement")
def label_agreement(caller: Viewer, guideline_version: str | None = None) -> JsonLines:
    """Kappas with 95% intervals, for each source and field, and for each pair of annotators."""
    return JsonLines(agreement(labels.blind_ratings(caller.context.store, guideline_version)))


@router.get("/tasks")
def list_tasks(caller: Viewer, state: State | None = None) -> JsonLines:
    """Tasks without their text, in the order in which they are served."""
    return JsonLines(tasks.summaries(caller.context.store, caller.context.now(), state))


@router.get("/tasks/export")
def export_tasks(
    caller: Curator, format: Format = "jsonl", limit: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    """Waiting tasks with their text, in order, to be labelled elsewhere. They show no stratum or label."""
    store = caller.context.store
    found = subjects(store, tasks.waiting(store)[:limit])
    rows = _audited(caller, "task.export", map(_sheet_row if format == "csv" else _json_row, found))
    return (
        _sheet("tasks", ("sample_id", "conversation", *_TO_FILL), rows)
        if format == "csv"
        else JsonLines(rows)
    )


@router.get("/tasks/{key}")
def show_task(key: str, caller: Curator) -> dict[str, Any]:
    """A task's labels, with every revision, and its transitions. The key may be a sample's id."""
    queue = caller.context.shared(Queue)
    task = queue.get(key)
    shown: list[LabelRow] = []
    if tasks.showable(caller.context.store, [task.row.task_id]):
        caller.audit("label.read", [task.row.subject_id])
        shown = sorted(task.labels, key=lambda label: (label.turn, label.revision))
    standing = task.state.model_dump(include={"state", "label_id", "agreement"})
    return task.row.model_dump() | standing | {"labels": shown, "transitions": queue.history(task)}


@router.post("/tasks/{key}/adjudication")
def adjudicate(key: str, judgement: Judgement, caller: Curator) -> dict[str, str]:
    """Decide a disagreement, having seen its labels. They are kept beside yours."""
    queue = caller.context.shared(Queue)
    submission = Submission(annotator_of(caller), queue.cleaned(judgement), deciding=True)
    with queue.changing("adjudicate", key) as task:
        task.submit(submission, "reviewed")
        caller.audit("label.adjudicate", [task.row.subject_id])
    return {"state": task.state.state}


@router.post("/tasks/{key}/rejection")
def reject(key: str, rejection: Rejection, caller: Curator) -> dict[str, str]:
    """Close a task that cannot be judged. Its labels are kept, and no longer count."""
    comment = caller.context.redactor.text(rejection.reason, deep=True)
    with caller.context.shared(Queue).changing("reject", key) as task:
        caller.audit("task.reject", [task.row.subject_id])
        task.reject(annotator_of(caller), "cannot be judged", comment)
    return {"state": task.state.state}


@router.post("/tasks/{key}/privacy-flag")
def flag_task(key: str, caller: Curator, flag: Flag | None = None) -> dict[str, str]:
    """Report personal data in a task or in any sample. The sample leaves every queue and export."""
    caller.context.shared(Queue).flag(caller, key, annotator_of(caller), (flag or Flag()).kind)
    return {"state": "rejected"}


def _json_row(subject: Subject) -> dict[str, Any]:
    return subject.to_json() | {"label": None, "annotator": None}


def _sheet_row(subject: Subject) -> dict[str, Any]:
    transcript = "\n\n".join(f"[{speaker}] {words}" for speaker, words in subject.turns())
    return {"sample_id": subject.task.subject_id, "conversation": shortened(transcript)}


def _audited(caller: Caller, action: str, rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    while part := list(islice(rows, 200)):
        caller.audit(action, {row["sample_id"] for row in part})
        yield from part


def _sheet(name: str, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(csv_lines(columns, rows), media_type="text/csv", headers=headers)
