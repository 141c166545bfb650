"""The commands that move labels and tasks through files and Label Studio."""

import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, say, tell
from casemill.cli.exports import format_of, written
from casemill.cli.options import App, Search, Since, Until, Where
from casemill.cli.waiting import wait_for_cases
from casemill.lib.errors import BadInput

if TYPE_CHECKING:
    from casemill_contracts.api.label_files import OutOfOrder


labels = typer.Typer()
tasks = typer.Typer()

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write to this file instead of standard output.")
]
Format = Annotated[str | None, typer.Option(help="jsonl, csv or xlsx. By default, as the file's name says.")]


@labels.command("import")
def import_labels(
    file: Annotated[
        Path, typer.Argument(help="xlsx, CSV or JSON Lines with sample_id, label and annotator.")
    ],
    annotator: Annotated[str | None, typer.Option(help="The annotator, for rows that name none.")] = None,
    source: Annotated[
        str | None,
        typer.Option(help="The source, for rows that name none: human (default), model, rule or simulated."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let a changed row replace its annotator's earlier label.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import labels. Unusable rows are reported by their number, the rest load, and the exit code is 2."""
    from casemill.lib.files.label_files import LABEL_TABLE, LabelFile
    from casemill.lib.files.rows import read_rows
    from casemill_contracts.api.label_files import LabelImport

    read = LabelFile(str(file), read_rows(file, LABEL_TABLE))
    with connect() as client:
        result = read.send(
            lambda rows: client.labels.add(
                LabelImport(rows=rows, annotator=annotator, source=source, replace=replace)
            )
        )
        wait_for_cases(client)
    for row in result.rows:
        if row.status == "refused":
            tell(f"{file}:{row.row}: {row.reason}")
    counts = Counter[str](row.status for row in result.rows)
    if as_json:
        print_json(result.rows)
    (tell if as_json else say)(_summary(counts))
    _tell_order(result.frames)
    if counts["refused"]:
        raise typer.Exit(2)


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

    if advice := OutOfOrder.total(frames.values()).advice:
        tell(
            f"{advice} This counts only the frames that these labels belong to; `casemill quality` counts all."
        )


@labels.command("export")
def export_labels(
    output: Output = None,
    format: Format = None,
    accepted: Annotated[bool, typer.Option("--accepted", help="Only each task's final label.")] = False,
    conversation: Annotated[
        bool, typer.Option("--conversation", help="Add the conversation as a column of the sheet.")
    ] = False,
    where: Where = None,
    search: Search = None,
    app: App = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Export labels in the form that `labels import` reads."""
    from casemill_contracts.api.label_files import LabelExport

    wanted = LabelExport(
        format=_format(format, output),
        accepted=accepted,
        conversation=conversation,
        where=where or (),
        search=search,
        app=app,
        since=since,
        until=until,
    )
    with written(output) as file, connect() as client:
        file.writelines(client.labels.download(wanted))


@labels.command()
def sync(as_json: AsJson = False) -> None:
    """Import annotations from Label Studio and send it the waiting tasks. It is safe to repeat."""
    with connect() as client:
        result = client.labels.sync()
        wait_for_cases(client)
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
    annotator: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only tasks in this person's queues that they have not seen."),
    ] = None,
    where: Where = None,
    search: Search = None,
    app: App = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Export the waiting tasks with their text. Fill in the labels from the top, then import the file."""
    from casemill_contracts.api.label_files import TaskChoice, TaskExport

    chosen = TaskChoice(
        limit=limit, annotator=annotator, where=where or (), search=search, app=app, since=since, until=until
    )
    wanted = TaskExport(**dict(chosen), format=_format(format, output))
    with written(output) as file, connect() as client:
        file.writelines(client.tasks.download(wanted))
        if chosen.query() or annotator:
            plan = client.labels.plan_tasks(chosen)
            tell(f"Tasks: {plan.tasks:,} of the {plan.waiting:,} that wait. {plan.advice}".strip())


def _format(given: str | None, output: Path | None) -> str:
    if given == "xlsx" and output is None and sys.stdout.isatty():
        raise BadInput("A terminal cannot show a workbook. Name a file with --output.")
    return given or format_of(output, ("jsonl", "csv", "xlsx"))
