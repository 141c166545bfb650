"""The commands that move labels and tasks through files and Label Studio."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import (
    AsJson,
    connect,
    fields_of,
    print_json,
    say,
    tell,
)
from casemill.cli.exports import format_of, written
from casemill.cli.selecting import Where
from casemill.lib.errors import BadInput

if TYPE_CHECKING:
    from casemill.lib.files.rows import FileRow
    from casemill_contracts.api.label_files import OutOfOrder


labels = typer.Typer()
tasks = typer.Typer()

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
    from casemill_contracts.api.label_files import ImportedLabel, LabelImport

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
    from casemill_contracts.api.label_files import OutOfOrder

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
    from casemill_contracts.api.label_files import LabelExport

    with written(output) as file, connect() as client:
        file.writelines(
            client.labels.download(
                LabelExport(format=_format(format, output), accepted=accepted, where=where or ())
            )
        )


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


@tasks.command("export")
def export_tasks(
    output: Output = None,
    format: Format = None,
    limit: Annotated[int | None, typer.Option(help="Only the first tasks of the queue.")] = None,
) -> None:
    """Write the waiting tasks with their text. Fill in the labels from the top, then import the file."""
    from casemill_contracts.api.label_files import TaskExport

    with written(output) as file, connect() as client:
        file.writelines(client.tasks.download(TaskExport(format=_format(format, output), limit=limit)))


def _format(given: str | None, output: Path | None) -> str:
    return given or format_of(output, ("jsonl", "csv"))
