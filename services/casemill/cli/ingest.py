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
    as_json: AsJson = False,
) -> None:
    """Import traces and feedback, close their windows, and run every step to rest.

    Importing a file again changes nothing. A broken, conflicting or erased row is reported with its line,
    and the others still load. The exit code is 2 if every row was broken or in conflict.
    """
    from casemill.cli.import_summary import ImportSummary
    from casemill.cli.importing import Import, check_columns
    from casemill.lib.bodies.columns import parse_map

    mapping = parse_map(pairs or ())
    check_columns(files, mapping)
    with connect() as client:
        before = client.requests.imported()
        job = Import(client, mapping, app, dates.value if dates else None)
        for path in files:
            job.load(path)
        unused = list(job.columns.unused)
        if not (job.counts["loaded"] or job.counts["dropped"]):
            hint = f" Use --map FIELD=COLUMN for: {', '.join(unused[:30])}." if unused else ""
            raise BadInput(f"No row could be loaded.{hint}" if job.counts["rows"] else "There are no rows.")
        while not client.ingest.close_import().closed:
            pass
        client.settle()
        summary = ImportSummary.of(client, job.counts, before, unused)
    print_json([summary.fields()]) if as_json else say("\n".join(summary.lines()))
