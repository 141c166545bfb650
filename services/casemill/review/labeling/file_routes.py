"""The API that takes labels in, and gives labels and tasks out."""

from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter, itemgetter
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query

from casemill.lib.files.sheets import csv_lines
from casemill.platform.web.auth import Caller, Curator
from casemill.platform.web.responses import CsvSheet, JsonLines, XlsxSheet
from casemill.review.labeling.guidelines import current_guideline
from casemill.review.labeling.importing import import_rows
from casemill.review.labeling.sheets.choosing import chosen_labels, chosen_tasks, plan_of
from casemill.review.labeling.sheets.contents import Sheet, label_sheet, task_sheet
from casemill.review.labeling.sheets.uploads import Content, import_upload
from casemill.review.labeling.subjects import subjects
from casemill_contracts.api.label_files import (
    ExportedLabel,
    ExportedTask,
    ImportedFile,
    ImportedLabels,
    LabelExport,
    LabelImport,
    LabelOptions,
    TaskChoice,
    TaskExport,
    TaskPlan,
)

router = APIRouter(prefix="/v1", tags=["labeling"])

T = TypeVar("T")

_A_FILE = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.post("/labels")
def import_labels(body: LabelImport, caller: Curator) -> ImportedLabels:
    """Import up to 5,000 rows. The reply has a `status` for each, and a `reason` if it was refused."""
    return import_rows(caller, body.rows, body.defaults(), replace=body.replace)


@router.post("/labels/upload", openapi_extra={"requestBody": _A_FILE})
def upload_labels(
    content: Content, options: Annotated[LabelOptions, Query()], caller: Curator
) -> ImportedFile:
    """Import the xlsx, CSV or JSON Lines file that is the body, of up to 32 MiB and 20,000 rows."""
    return import_upload(caller, content, options)


@router.get("/labels", response_model=None)
def export_labels(
    wanted: Annotated[LabelExport, Query()], caller: Curator
) -> JsonLines[ExportedLabel] | CsvSheet | XlsxSheet:
    """Each annotator's label, or only the accepted ones, in a form that can be imported."""
    chosen = chosen_labels(caller, wanted)
    if wanted.format == "jsonl":
        return JsonLines[ExportedLabel](_audited(caller, "label.export", chosen, attrgetter("sample_id")))
    sheet = label_sheet(caller, chosen, conversation=wanted.conversation)
    return (_as_csv if wanted.format == "csv" else _as_xlsx)(caller, "label.export", sheet)


@router.get("/tasks/export", response_model=None)
def export_tasks(
    wanted: Annotated[TaskExport, Query()], caller: Curator
) -> JsonLines[ExportedTask] | CsvSheet | XlsxSheet:
    """Waiting tasks with their text, in order, to be labelled elsewhere. They show no stratum or label."""
    store = caller.context.store
    chosen = chosen_tasks(caller, wanted)
    if wanted.format != "jsonl":
        sheet = task_sheet(caller, chosen.tasks, wanted.annotator)
        if wanted.format == "csv":
            return _as_csv(caller, "task.export", sheet)
        return _as_xlsx(caller, "task.export", sheet, plan_of(store, chosen).advice)
    found = _audited(caller, "task.export", subjects(store, chosen.tasks), attrgetter("task.subject_id"))
    stamp = {"guideline_version": current_guideline(caller.context).version}
    return JsonLines[ExportedTask](ExportedTask(**dict(subject.text()) | stamp) for subject in found)


@router.get("/tasks/export/plan")
def plan_task_export(wanted: Annotated[TaskChoice, Query()], caller: Curator) -> TaskPlan:
    """How many tasks an export would have, and how far labeling them would stray from the random order."""
    return plan_of(caller.context.store, chosen_tasks(caller, wanted))


def _as_csv(caller: Caller, action: str, sheet: Sheet) -> CsvSheet:
    rows = _audited(caller, action, sheet.rows, itemgetter("sample_id"))
    return CsvSheet(sheet.name, csv_lines(sheet.columns, rows))


def _as_xlsx(caller: Caller, action: str, sheet: Sheet, advice: str = "") -> XlsxSheet:
    # Late, because XlsxWriter is slow to import.
    from casemill.review.labeling.sheets.workbook import rows_that_fit, workbook

    rows = rows_that_fit(sheet)
    caller.audit(action, (row["sample_id"] for row in rows))
    return XlsxSheet(sheet.name, workbook(sheet, rows, current_guideline(caller.context), advice))


def _audited(caller: Caller, action: str, rows: Iterator[T], id_of: Callable[[T], str]) -> Iterator[T]:
    while part := list(islice(rows, 200)):
        caller.audit(action, map(id_of, part))
        yield from part
