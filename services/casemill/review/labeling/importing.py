"""Labels from outside. A row that cannot be used is reported, and the rest is kept."""

from collections.abc import Mapping, Sequence
from typing import Any

from casemill.lib.errors import BadInput, Conflict
from casemill.platform.web.auth import Caller
from casemill.review.labeling.queue import Queue
from casemill.review.labeling.rows import Entry, parse_row
from casemill.review.labeling.task import Submission, Task
from casemill_contracts.api.labeling import ImportedLabel


def import_rows(
    caller: Caller, rows: Sequence[Mapping[str, Any]], defaults: Mapping[str, str], *, replace: bool
) -> list[ImportedLabel]:
    """One result for each row, in order."""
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

    with queue.changing_all("import", (entry.sample_id for entry in entries.values())) as tasks:
        for index, entry in entries.items():
            results[index] = _apply(entry, tasks.get(entry.sample_id), replace)
        for action, statuses in {
            "label.import": ("added", "replaced"),
            "sample.withdraw": ("flagged",),
        }.items():
            caller.audit(
                action, {e.sample_id for index, e in entries.items() if results[index].status in statuses}
            )
    return [results[index] for index in range(len(rows))]


def _apply(entry: Entry, task: Task | None, replace: bool) -> ImportedLabel:
    if task is None:
        return ImportedLabel(status="refused", reason="unknown sample; `casemill samples list` shows the ids")
    if entry.judgement is None:
        task.flag(entry.annotator, "other")
        return ImportedLabel(status="flagged")
    submission = Submission(
        entry.annotator, entry.judgement, entry.source, entry.deciding, entry.guideline_version
    )
    try:
        return ImportedLabel(status=task.submit(submission, "imported", replace=replace))
    except Conflict as error:
        return ImportedLabel(status="refused", reason=str(error))
