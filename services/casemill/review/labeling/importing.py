"""Labels from outside. A row that cannot be used is reported, and the rest is kept."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.lib.files.values import as_exported
from casemill.platform.web.auth import Caller
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.queue import TaskQueue
from casemill.review.labeling.rows import Codes, Entry, Flag, parse_row
from casemill.review.labeling.subjects import subjects
from casemill.review.labeling.tables.drawn import out_of_order
from casemill.review.labeling.task import Submission, Task
from casemill_contracts.api.label_files import ImportedLabel, ImportedLabels
from casemill_contracts.api.labels import Judgement, annotator_name

_UNKNOWN = ImportedLabel(
    status="refused", reason="unknown sample, or a withdrawn one; `casemill samples list` shows the ids"
)
_NOT_MARKABLE = ImportedLabel(
    status="refused",
    reason="wrong_at must be the number of a message of the assistant, in a task that is still shown",
)
_OUTDATED = "this label was revised after the sheet was exported; to change it back, export a new sheet"


def import_rows(
    caller: Caller,
    rows: Sequence[Mapping[str, Any]],
    defaults: Mapping[str, str],
    *,
    replace: bool,
    edited_at: Sequence[datetime | None] = (),
) -> ImportedLabels:
    """`edited_at` says when each row last changed at its origin. It then does not undo a revision made here since."""
    queue, codes = caller.context.shared(TaskQueue), Codes(caller.context.shared(Guidelines).codes_ever())
    results: dict[int, ImportedLabel] = {}
    flags: dict[int, Flag] = {}
    entries: dict[int, tuple[Entry, Judgement]] = {}
    said: dict[tuple[str, str, str], Entry] = {}
    for index, row in enumerate(rows):
        try:
            if (entry := parse_row(row, defaults, codes)) is None:
                results[index] = ImportedLabel(status="empty")
            elif isinstance(entry, Flag):
                flags[index] = entry
            # Otherwise each import with `replace` would flip between the two.
            elif (
                said.setdefault((entry.sample_id, entry.annotator, entry.source), entry).judgement
                != entry.judgement
            ):
                raise BadInput("an earlier row has a different label by this annotator for this sample")
            else:
                entries[index] = entry, queue.cleaned(entry.judgement)
        except BadInput as error:
            results[index] = ImportedLabel(status="refused", reason=str(error))

    # Flags go first, so that no label in the same file makes a case of what they withdraw.
    results |= {index: _flag(caller, flag) for index, flag in flags.items()}
    results |= _submit(caller, entries, replace, edited_at)
    frames = out_of_order(caller.context.store, (entry.sample_id for entry, _ in entries.values()))
    return ImportedLabels(rows=[results[index] for index in range(len(rows))], frames=frames)


def _submit(
    caller: Caller,
    entries: Mapping[int, tuple[Entry, Judgement]],
    replace: bool,
    edited_at: Sequence[datetime | None],
) -> dict[int, ImportedLabel]:
    """Each entry comes with its judgement as it may be stored."""
    context, results, changed = caller.context, {}, set()
    versions = [each.version for each in context.shared(Guidelines).listed()]
    marked = {entry.sample_id for entry, judgement in entries.values() if judgement.wrong_at is not None}
    with context.shared(TaskQueue).changing_all(
        "import", (entry.sample_id for entry, _ in entries.values())
    ) as tasks:
        shown = subjects(context.store, [task.row for key, task in tasks.items() if key in marked])
        markable = {each.task.subject_id: each.markable() for each in shown}
        for index, (entry, judgement) in entries.items():
            task = tasks.get(entry.sample_id)
            if task and judgement.wrong_at not in (None, *markable.get(entry.sample_id, ())):
                results[index] = _NOT_MARKABLE
                continue
            version = entry.guideline_version and as_exported(entry.guideline_version, versions)
            submission = Submission(entry.annotator, judgement, entry.source, entry.deciding, version)
            result = _apply(
                submission, task, replace, edited_at[index] if edited_at else None, entry.exported_at
            )
            if result.status in ("added", "replaced"):
                changed.add(entry.sample_id)
                result = result.model_copy(update={"redacted": judgement != entry.judgement})
            results[index] = result
        caller.audit("label.import", changed)
    return results


def _flag(caller: Caller, flag: Flag) -> ImportedLabel:
    try:
        caller.context.shared(TaskQueue).flag(
            caller, flag.sample_id, flag.annotator or annotator_name(caller.name), "other"
        )
    except NotFound:
        return _UNKNOWN
    return ImportedLabel(status="flagged")


def _apply(
    submission: Submission,
    task: Task | None,
    replace: bool,
    edited_at: datetime | None,
    exported_at: datetime | None,
) -> ImportedLabel:
    if task is None:
        return _UNKNOWN
    if edited_at and task.has_revised(submission, since=edited_at):
        return ImportedLabel(status="unchanged")
    # The rows of an old sheet that nobody touched must not undo what was corrected since.
    stale = bool(exported_at and task.has_revised(submission, since=exported_at))
    try:
        return ImportedLabel(status=task.submit(submission, "imported", replace=replace and not stale))
    except Conflict as error:
        outdated = stale and task.state.resting != "rejected"
        return ImportedLabel(status="refused", reason=_OUTDATED if outdated else str(error))
