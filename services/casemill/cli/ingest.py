"""`casemill run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, say
from casemill.lib.errors import BadInput

commands = typer.Typer()


class Dates(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@commands.command()
def run(
    files: Annotated[
        list[Path],
        typer.Argument(help="JSON Lines, OTLP JSON, CSV or Parquet, gzipped or not; - reads stdin."),
    ],
    pairs: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="FIELD=COLUMN",
            help="Where a field is, such as prompt=question, feedback.task_success=reward or attributes.plan=tier.",
        ),
    ] = None,
    app: Annotated[str | None, typer.Option(help="The application, for rows that name none.")] = None,
    dates: Annotated[
        Dates | None, typer.Option(help="How to read 01/02/2024, if no other row shows it.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the first rows would be read, and store nothing.")
    ] = False,
    show: Annotated[int, typer.Option(min=1, max=50, help="How many requests a dry run shows.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Import traces and feedback, close their windows, and run every step to rest.

    The files are one import, which `casemill imports undo` takes back. Importing a file again adds nothing.
    A broken, conflicting or erased row is reported with its line, and the others still load. The exit code
    is 2 if the rows gave no request and no feedback.
    """
    from casemill.cli.dry_run import show_dry_run
    from casemill.cli.import_summary import ImportSummary
    from casemill.cli.importing import Reader, check_columns, send_files
    from casemill.lib.bodies.columns import parse_map

    mapping = parse_map(pairs or ())
    check_columns(files, mapping)
    reader = Reader(mapping, dates.value if dates else None)
    if dry_run:
        show_dry_run(files, reader, app, show, as_json=as_json)
        return
    with connect() as client:
        before = client.requests.imported()
        import_id = send_files(client, reader, files, app)
        while import_id and not client.ingest.close_import(import_id).closed:
            pass
        if not (reader.counts["loaded"] or reader.counts["dropped"]):
            raise reader.nothing_loaded()
        client.settle()
        summary = ImportSummary.of(client, import_id, reader.counts, before, list(reader.columns.unused))
    print_json([summary.fields()]) if as_json else say("\n".join(summary.lines()))
    if not (summary.own.requests or summary.own.feedback or reader.counts["dropped"]):
        raise BadInput(
            "The rows gave no request and no feedback. `casemill run --dry-run` shows how they are read."
        )
