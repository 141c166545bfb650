"""`casemill labels` and `casemill tasks`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import (
    AsJson,
    connect,
    counted,
    fields_of,
    print_json,
    print_rows,
    print_table,
    say,
    tell,
)
from casemill.cli.exports import format_of, written
from casemill.cli.selecting import Where
from casemill.lib.errors import BadInput

if TYPE_CHECKING:
    from casemill.lib.files.rows import FileRow
    from casemill_contracts.api.labeling import OutOfOrder

commands = typer.Typer()
labels = typer.Typer(help="Import, export and sync labels, and measure agreement.", no_args_is_help=True)
tasks = typer.Typer(help="Look after the labeling queue.", no_args_is_help=True)
commands.add_typer(labels, name="labels")
commands.add_typer(tasks, name="tasks")

Key = Annotated[str, typer.Argument(metavar="ID", help="A task's id, or its sample's.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="A file, instead of standard output.")]
Format = Annotated[str | None, typer.Option(help="jsonl or csv. By default, as the file's name says.")]

_BATCH_ROWS = 500
_TEXT = ("conversation", "messages", "side_exchanges", "setups", "tools", "retrievals")
"""The bulk of an export that was filled in, which need not travel back."""


@labels.command("import")
def import_labels(
    file: Annotated[Path, typer.Argument(help="CSV or JSON Lines with sample_id, label and annotator.")],
    annotator: Annotated[str | None, typer.Option(help="For rows that name none.")] = None,
    source: Annotated[
        str | None, typer.Option(help="For rows that name none: human (default), model, rule or simulated.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let a changed row revise its annotator's earlier label.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import labels. Rows that cannot be used are reported, the rest load, and the exit code is 2."""
    from casemill.lib.files.rows import BrokenRow, read_rows
    from casemill.lib.files.tables import column_name
    from casemill_contracts.api.labeling import ImportedLabel, LabelImport

    results: dict[int, ImportedLabel] = {}
    rows = []
    for row in read_rows(file):
        if isinstance(row, BrokenRow):
            results[row.line] = ImportedLabel(status="refused", reason=row.reason)
        else:
            rows.append(row._replace(fields={k: v for k, v in row.fields.items() if k not in _TEXT}))
    if not rows and not results:
        raise BadInput(f"{file} has no rows. It needs the columns sample_id, label and annotator.")
    headings = {column_name(name) for row in rows for name in row.fields}
    if rows and (missing := [name for name in ("sample_id", "label") if name not in headings]):
        raise BadInput(
            f"{file} has no column {' or '.join(missing)}. It needs sample_id, label and annotator."
        )
    frames: dict[str, OutOfOrder] = {}
    with connect() as client:
        for batch in _batches(rows):
            fields = [row.fields for row in batch]
            reply = client.labels.add(
                LabelImport(rows=fields, annotator=annotator, source=source, replace=replace)
            )
            results |= {row.line: result for row, result in zip(batch, reply.rows, strict=True)}
            frames |= reply.frames
        client.settle()
    for line in sorted(results):
        if results[line].status == "refused":
            tell(f"{file}:{line}: {results[line].reason}")
    counts = Counter[str](result.status for result in results.values())
    if as_json:
        print_json({"line": line} | fields_of(results[line]) for line in sorted(results))
    (tell if as_json else say)(_summary(counts))
    _tell_order(frames)
    if counts["refused"]:
        raise typer.Exit(2)


def _batches(rows: Sequence["FileRow"]) -> Iterator[list["FileRow"]]:
    """One sample's rows travel together, so that none is accepted before its other labels are heard."""
    by_sample = defaultdict(list)
    for row in rows:
        by_sample[str(row.fields.get("sample_id", row.line)).strip().lower()].append(row)
    batch: list[FileRow] = []
    for group in by_sample.values():
        for start in range(0, len(group), _BATCH_ROWS):
            batch += group[start : start + _BATCH_ROWS]
            if len(batch) >= _BATCH_ROWS:
                yield batch
                batch = []
    if batch:
        yield batch


def _summary(counts: Mapping[str, int]) -> str:
    others = {
        "replaced": "revised",
        "unchanged": "already there",
        "flagged": "flagged for personal data",
        "empty": "left empty",
        "refused": "refused",
    }
    parts = [f"{counts[status]:,} {words}" for status, words in others.items() if counts.get(status)]
    return ", ".join([f"Labels: {counts.get('added', 0):,} added", *parts]) + "."


def _tell_order(frames: Mapping[str, "OutOfOrder"]) -> None:
    from casemill_contracts.api.labeling import OutOfOrder

    found = frames.values()
    if advice := OutOfOrder(gaps=sum(f.gaps for f in found), ahead=sum(f.ahead for f in found)).advice:
        tell(
            f"{advice} This counts only the frames that these labels belong to; `casemill quality` counts all."
        )


@labels.command("export")
def export_labels(
    output: Output = None,
    format: Format = None,
    accepted: Annotated[bool, typer.Option("--accepted", help="Only each task's final label.")] = False,
    where: Where = None,
) -> None:
    """Write labels in the form that `labels import` reads."""
    from casemill_contracts.api.labeling import LabelExport

    with written(output) as file, connect() as client:
        file.writelines(
            client.labels.download(
                LabelExport(format=_format(format, output), accepted=accepted, where=where or ())
            )
        )


@labels.command()
def agreement(
    guideline_version: Annotated[str | None, typer.Option(help="Only labels under this version.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show Cohen's, weighted and Fleiss' kappa for each field, with 95% intervals."""
    with connect() as client:
        rows = client.labels.agreement(guideline_version)
        print_rows(
            rows,
            lambda row: {
                "source": row.source,
                "field": row.field,
                "statistic": row.statistic,
                "annotators": row.annotators,
                "tasks": row.tasks,
                "observed": row.observed,
                "kappa": "undefined"
                if row.kappa is None
                else f"{row.kappa:.2f} [{row.low:.2f}, {row.high:.2f}]",
                "note": "thin" if row.thin else "",
            },
            as_json=as_json,
            empty="No task has two labels from one source yet.",
        )


@labels.command()
def guidelines(as_json: AsJson = False) -> None:
    """List every version of the guideline, with its text and failure codes."""
    with connect() as client:
        found = list(client.labels.guidelines())
    if as_json:
        print_json(found)
        return
    for each in found:
        say(f"Version {each.version}{' (current)' * each.current}, since {each.since:%Y-%m-%d %H:%M} UTC")
        say(f"Codes: {', '.join(each.codes)}\n{each.text or 'Its text was not recorded.'}\n")


@labels.command()
def sync(as_json: AsJson = False) -> None:
    """Import annotations from Label Studio and send it the waiting tasks. It is safe to repeat."""
    with connect() as client:
        result = client.labels.sync()
        client.settle()
    for refusal in result.refused:
        tell(f"Label Studio task {refusal.remote_task}: {refusal.reason}")
    if as_json:
        print_json([result])
    else:
        say(f"Tasks: {result.sent:,} sent, {result.deleted:,} deleted at {result.project_url}")
        say(_summary(result.labels))
    _tell_order(result.frames)
    if result.refused:
        raise typer.Exit(2)


@tasks.command("list")
def list_tasks(
    state: Annotated[str | None, typer.Option(help="Only this state, such as review_required.")] = None,
    as_json: AsJson = False,
) -> None:
    """List tasks in the order in which they are served."""
    from casemill_contracts.api.labeling import TaskFilter

    with connect() as client:
        print_rows(
            client.tasks.list(TaskFilter(state=state)),
            lambda row: {
                "task_id": row.task_id,
                "sample_id": row.sample_id,
                "state": row.state,
                "labels_needed": row.labels_needed,
                "holder": row.holder,
                "created_at": row.created_at,
            },
            as_json=as_json,
            empty="No task matches. Samples are queued as soon as they are drawn.",
        )


@tasks.command()
def show(key: Key, as_json: AsJson = False) -> None:
    """Show a task's labels, and who moved it when and why."""
    with connect() as client:
        task = client.tasks.get(key)
    if as_json:
        print_json([task])
        return
    say(f"{task.task_id} for {task.output_id or task.sample_id}: {task.state}\n")
    given = (
        {
            "annotator": row.annotator,
            "source": row.source,
            "revision": row.revision,
            "label": row.label,
            "critical": row.critical,
            "codes": row.codes,
            "note": row.note,
        }
        for row in task.labels
    )
    print_table(given, "No label to show.")
    say()
    print_table(
        {
            "at": row.at,
            "state": row.state,
            "actor": row.actor,
            "reason": row.reason,
            "comment": row.comment,
            "guideline_version": row.guideline_version,
        }
        for row in task.transitions
    )


@tasks.command("export")
def export_tasks(
    output: Output = None,
    format: Format = None,
    limit: Annotated[int | None, typer.Option(help="Only the first tasks of the queue.")] = None,
) -> None:
    """Write the waiting tasks with their text. Fill in the labels from the top, then import the file."""
    from casemill_contracts.api.labeling import TaskExport

    with written(output) as file, connect() as client:
        file.writelines(client.tasks.download(TaskExport(format=_format(format, output), limit=limit)))


@tasks.command()
def reject(key: Key, reason: Annotated[str, typer.Option(help="Why it cannot be judged.")]) -> None:
    """Close a task that cannot be judged. Its labels no longer count."""
    from casemill_contracts.api.labeling import Rejection

    with connect() as client:
        client.tasks.reject(key, Rejection(reason=reason))
        client.settle()
    say("Rejected.")


@tasks.command()
def flag(
    key: Key,
    kind: Annotated[
        str, typer.Option(help="name, contact, address, identifier, payment, secret or other.")
    ] = "other",
) -> None:
    """Report personal data in a sample, which pulls its whole session from every queue and export."""
    from casemill_contracts.api.labeling import PrivacyFlag

    with connect() as client:
        others = client.tasks.flag(key, PrivacyFlag(kind=kind)).others
        client.settle()
    along = f", with {counted(len(others), 'other sample')} of its session" if others else ""
    say(f"Withdrawn{along}. To remove the text from the disk too, run `casemill erase`.")


def _format(given: str | None, output: Path | None) -> str:
    return given or format_of(output, ("jsonl", "csv"))
