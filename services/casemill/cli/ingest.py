"""`casemill run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, say, tell
from casemill.lib.errors import BadInput
from casemill.lib.formatting.counts import counted

commands = typer.Typer()

_AFTER_CONFLICTS = (
    "A stored request is never overwritten. To replace an earlier import, find it with `casemill imports list`, "
    "remove it with `casemill imports undo ID`, and run this again."
)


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
            help="A field's column, such as prompt=question, feedback.task_success=reward or attributes.plan=tier.",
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
    """Import traces and feedback from files, draw samples from them and check them for drift.

    The files are one import, which `casemill imports undo` removes. Importing a file again adds nothing.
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
        try:
            send_files(client, reader, files, app)
            while reader.import_id and not client.ingest.close_import(reader.import_id).closed:
                pass
            if not (reader.counts["loaded"] or reader.counts["dropped"]):
                raise reader.nothing_loaded()
            client.settle()
            summary = ImportSummary.of(client, reader, before)
        except KeyboardInterrupt:
            tell(_interrupted(reader.import_id))
            raise
        finally:
            if conflicts := reader.counts["conflicts"]:
                tell(f"{counted(conflicts, 'row')} in conflict. {_AFTER_CONFLICTS}")
    print_json([summary.fields()]) if as_json else say("\n".join(summary.lines()))
    if not (summary.own.requests or summary.own.feedback or reader.counts["dropped"]):
        raise BadInput(
            "The rows gave no request and no feedback. `casemill run --dry-run` shows how they are read."
        )


def _interrupted(import_id: str) -> str:
    if not import_id:
        return "Interrupted. No row was stored."
    return (
        f"Interrupted. The rows sent so far are stored, as the import {import_id}. It is safe to run the same "
        f"command again, which adds only the rest, or to remove them: casemill imports undo {import_id}"
    )
