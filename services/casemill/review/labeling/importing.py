"""Labels from outside. A row that cannot be used is reported, and the rest is kept."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.lib.files.values import as_exported
from casemill.platform.web.auth import Caller
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.queue import Queue
from casemill.review.labeling.rows import Codes, Entry, Flag, parse_row
from casemill.review.labeling.tables.drawn import out_of_order
from casemill.review.labeling.task import Submission, Task
from casemill_contracts.api.label_files import ImportedLabel, ImportedLabels
from casemill_contracts.api.labels import Judgement, annotator_name

_UNKNOWN = ImportedLabel(
    status="refused", reason="unknown sample, or a withdrawn one; `casemill samples list` shows the ids"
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
    queue, guidelines = caller.context.shared(Queue), caller.context.shared(Guidelines)
    codes, versions = Codes(guidelines.codes_ever()), [each.version for each in guidelines.listed()]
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
                raise BadInput("an earlier row has another label by this annotator for this sample")
            else:
                entries[index] = entry, queue.cleaned(entry.judgement)
        except BadInput as error:
            results[index] = ImportedLabel(status="refused", reason=str(error))

    # Flags go first, so that no label in the same file makes a case of what they withdraw.
    results |= {index: _flag(caller, flag) for index, flag in flags.items()}
    samples = [entry.sample_id for entry, _ in entries.values()]
    with queue.changing_all("import", samples) as tasks:
        changed = set()
        for index, (entry, judgement) in entries.items():
            version = entry.guideline_version and as_exported(entry.guideline_version, versions)
            submission = Submission(entry.annotator, judgement, entry.source, entry.deciding, version)
            when = edited_at[index] if edited_at else None
            result = _apply(submission, tasks.get(entry.sample_id), replace, when, entry.exported_at)
            if result.status in ("added", "replaced"):
                changed.add(entry.sample_id)
                result = result.model_copy(update={"redacted": judgement != entry.judgement})
            results[index] = result
        caller.audit("label.import", changed)
    frames = out_of_order(caller.context.store, samples)
    return ImportedLabels(rows=[results[index] for index in range(len(rows))], frames=frames)


def _flag(caller: Caller, flag: Flag) -> ImportedLabel:
    try:
        caller.context.shared(Queue).flag(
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
