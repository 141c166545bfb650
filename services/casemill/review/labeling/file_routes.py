"""The API that takes labels in, and gives labels and tasks out."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query

from casemill.lib.files.sheets import csv_lines, shortened
from casemill.platform.web.auth import Caller, Curator
from casemill.platform.web.responses import CsvSheet, JsonLines
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.importing import import_rows
from casemill.review.labeling.rows import CHECK_COLUMNS
from casemill.review.labeling.subjects import Subject, subjects
from casemill.review.labeling.tables import labels, tasks
from casemill.traffic.assembly.public import of_samples
from casemill_contracts.api.label_files import (
    ExportedLabel,
    ExportedTask,
    ImportedLabels,
    LabelExport,
    LabelImport,
    TaskExport,
)

router = APIRouter(prefix="/v1", tags=["labeling"])

T = TypeVar("T")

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


def _sheet_row(subject: Subject) -> dict[str, str]:
    transcript = "\n\n".join(f"[{speaker}] {words}" for speaker, words in subject.turns())
    return {"sample_id": subject.task.subject_id, "conversation": shortened(transcript)}


def _audited(caller: Caller, action: str, rows: Iterator[T], id_of: Callable[[T], str]) -> Iterator[T]:
    while part := list(islice(rows, 200)):
        caller.audit(action, map(id_of, part))
        yield from part
