"""Labels from outside. A row that cannot be used is reported, and the rest is kept."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.web.auth import Caller
from casemill.review.labeling.queue import Queue
from casemill.review.labeling.rows import Entry, parse_row
from casemill.review.labeling.tables.drawn import out_of_order
from casemill.review.labeling.task import Submission, Task
from casemill_contracts.api.label_files import ImportedLabel, ImportedLabels

_UNKNOWN = ImportedLabel(
    status="refused", reason="unknown sample, or a withdrawn one; `casemill samples list` shows the ids"
)


def import_rows(
    caller: Caller,
    rows: Sequence[Mapping[str, Any]],
    defaults: Mapping[str, str],
    *,
    replace: bool,
    edited_at: Sequence[datetime | None] = (),
) -> ImportedLabels:
    """`edited_at` says when each row last changed at its origin. It then does not undo a revision made here since."""
    queue = caller.context.shared(Queue)
    results: dict[int, ImportedLabel] = {}
    entries: dict[int, Entry] = {}
    said: dict[tuple[str, str, str], Entry] = {}
    for index, row in enumerate(rows):
        try:
            if (entry := parse_row(row, defaults)) is None:
                results[index] = ImportedLabel(status="empty")
                continue
            if entry.judgement:
                # Otherwise each import with `replace` would flip between the two.
                first = said.setdefault((entry.sample_id, entry.annotator, entry.source), entry)
                if first.judgement != entry.judgement:
                    raise BadInput("an earlier row has another label by this annotator for this sample")
                entry = entry.model_copy(update={"judgement": queue.cleaned(entry.judgement)})
            entries[index] = entry
        except BadInput as error:
            results[index] = ImportedLabel(status="refused", reason=str(error))

    # Flags go first, so that no label in the same file makes a case of what they withdraw.
    for index, entry in entries.items():
        if entry.judgement is None:
            results[index] = _flag(caller, entry)
    labels = {index: (entry, entry.judgement) for index, entry in entries.items() if entry.judgement}
    with queue.changing_all("import", (entry.sample_id for entry, _ in labels.values())) as tasks:
        for index, (entry, judgement) in labels.items():
            submission = Submission(
                entry.annotator, judgement, entry.source, entry.deciding, entry.guideline_version
            )
            when = edited_at[index] if edited_at else None
            results[index] = _apply(submission, tasks.get(entry.sample_id), replace, when)
        changed = (index for index in labels if results[index].status in ("added", "replaced"))
        caller.audit("label.import", {entries[index].sample_id for index in changed})
    frames = out_of_order(caller.context.store, (entry.sample_id for entry, _ in labels.values()))
    return ImportedLabels(rows=[results[index] for index in range(len(rows))], frames=frames)


def _flag(caller: Caller, entry: Entry) -> ImportedLabel:
    try:
        caller.context.shared(Queue).flag(caller, entry.sample_id, entry.annotator, "other")
    except NotFound:
        return _UNKNOWN
    return ImportedLabel(status="flagged")


def _apply(
    submission: Submission, task: Task | None, replace: bool, edited_at: datetime | None
) -> ImportedLabel:
    if task is None:
        return _UNKNOWN
    if edited_at and task.has_revised(submission, since=edited_at):
        return ImportedLabel(status="unchanged")
    try:
        return ImportedLabel(status=task.submit(submission, "imported", replace=replace))
    except Conflict as error:
        return ImportedLabel(status="refused", reason=str(error))
