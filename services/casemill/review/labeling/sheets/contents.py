"""What a sheet of tasks or labels holds, in either format."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from pydantic import BaseModel

from casemill.lib.files.sheets import shortened
from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import SAMPLE_DAYS
from casemill.platform.web.auth import Caller
from casemill.review.labeling.guidelines import current_guideline
from casemill.review.labeling.rows import CHECK_COLUMNS
from casemill.review.labeling.subjects import Subject, subjects
from casemill.review.labeling.tables.tasks import TaskRow, task_id
from casemill_contracts.api.label_files import ExportedLabel

Cells = dict[str, Any]

_FIRST_TO_FILL = ("label", "annotator", "critical", "codes", "corrected_answer", *CHECK_COLUMNS, "note")
TO_FILL = (*_FIRST_TO_FILL, "wrong_at")
_STAMP = ("exported_by", "exported_at", "delete_by")
_OF_A_TASK = ("sample_id", "conversation", *_FIRST_TO_FILL, "guideline_version", "wrong_at", *_STAMP)
_OF_A_LABEL = (
    *("sample_id", "label", "annotator", "source", "critical", "codes", "corrected_answer", "note", "checks"),
    *("deciding", "accepted", "guideline_version", "at", "label_id", "request_id", "wrong_at", *_STAMP),
)
_PROMPTS = ("system", "developer")
_AT_ONCE = 200


class Sheet(NamedTuple):
    name: str
    columns: Sequence[str]
    """In the order of the CSV file, where a new one goes last because programs may count them."""
    rows: Iterator[Cells]


def task_sheet(caller: Caller, waiting: Sequence[TaskRow], annotator: str | None) -> Sheet:
    context = caller.context
    version = current_guideline(context).version
    rows = (
        {
            "sample_id": subject.task.subject_id,
            "conversation": transcript(subject),
            "annotator": annotator,
            "guideline_version": version,
        }
        for subject in subjects(context.store, waiting)
    )
    return Sheet("tasks", _OF_A_TASK, _stamped(caller, rows))


def label_sheet(caller: Caller, labels: Iterable[ExportedLabel], *, conversation: bool) -> Sheet:
    rows = _stamped(caller, (label.model_dump(mode="json") for label in labels))
    if not conversation:
        return Sheet("labels", _OF_A_LABEL, rows)
    return Sheet("labels", (*_OF_A_LABEL, "conversation"), _with_conversations(caller.context.store, rows))


def transcript(subject: Subject) -> str:
    """A message's number is its index, as `wrong_at` names it, so the prompts that are left out count too."""
    messages = len(subject.conversation.messages)
    turns = (
        f"[{number} {speaker}] {words}" if number < messages else f"[{speaker}] {words}"
        for number, (speaker, words) in enumerate(subject.turns())
        if speaker not in _PROMPTS
    )
    return shortened("\n\n".join(turns))


def _with_conversations(store: Store, rows: Iterator[Cells]) -> Iterator[Cells]:
    while part := list(islice(rows, _AT_ONCE)):
        tasks = store.among(TaskRow, "task_id", (task_id(row["sample_id"]) for row in part))
        texts = {subject.task.subject_id: transcript(subject) for subject in subjects(store, tasks)}
        yield from (row | {"conversation": texts.get(row["sample_id"], "")} for row in part)


def _stamped(caller: Caller, rows: Iterator[Cells]) -> Iterator[Cells]:
    """No erasure reaches a sheet, so it has a short life, and no row of it outlives its text here."""
    context = caller.context
    now = context.now()
    latest = (now + context.settings.labeling.sheet_lasts).date()
    stamp = {"exported_by": caller.name, "exported_at": now.isoformat().replace("+00:00", "Z")}
    while part := list(islice(rows, _AT_ONCE)):
        expiries = _expiries(context.store, (row["sample_id"] for row in part))
        for row in part:
            yield row | stamp | {"delete_by": str(min(latest, expiries.get(row["sample_id"], latest)))}


class _Kept(BaseModel):
    id: str
    since: datetime


def _expiries(store: Store, subject_ids: Iterable[str]) -> dict[str, date]:
    sql = """
        SELECT sample_id AS id, arrived_at AS since FROM samples WHERE sample_id IN {keys:Array(String)} UNION ALL
        SELECT output_id AS id, created_at AS since FROM blind_outputs WHERE output_id IN {keys:Array(String)}
    """
    found = (row for keys in chunks(subject_ids) for row in store.select(_Kept, sql, keys=keys))
    return {row.id: (row.since + timedelta(days=SAMPLE_DAYS)).date() for row in found}
