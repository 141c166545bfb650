"""`casemill run` and `casemill requests`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from casemill.cli.common import TABLE_ROWS, AsJson, connect, print_json, print_rows, say
from casemill.lib.errors import BadInput

commands = typer.Typer()
requests = typer.Typer(help="The text-free facts of requests.", no_args_is_help=True)
commands.add_typer(requests, name="requests")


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


@requests.command("list")
def list_requests(
    app: Annotated[str | None, typer.Option(help="Only this application.")] = None,
    model: Annotated[str | None, typer.Option(help="Only this model.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant.")] = None,
    request_id: Annotated[str | None, typer.Option("--id", help="A request, trace or response id.")] = None,
    since: Annotated[str | None, typer.Option(help="An ISO date or time.")] = None,
    until: Annotated[str | None, typer.Option(help="An ISO date or time, itself left out.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only those that ended in an error.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many.")] = None,
    as_json: AsJson = False,
) -> None:
    """List requests with their feedback, newest first. No text is shown."""
    from casemill_contracts.api.assembly import RequestFilter

    if not as_json:
        limit = min(limit or TABLE_ROWS + 1, TABLE_ROWS + 1)
    with connect() as client:
        wanted = RequestFilter(
            app=app,
            model=model,
            tenant=tenant,
            request_id=request_id,
            since=since,
            until=until,
            failed=failed or None,
            limit=limit,
        )
        print_rows(
            client.requests.list(wanted),
            lambda row: {
                "started_at": row.started_at,
                "app": row.app,
                "request_id": row.request_id,
                "model": row.model,
                "input_tokens": row.input_tokens,
                "output_tokens": row.output_tokens,
                "latency_ms": row.latency_ms,
                "error": row.error,
                "feedback": [f"{name} {value:g}" for name, value in row.feedback.items()],
            },
            as_json=as_json,
            empty="There are no such requests. Import some with `casemill run FILE`, or send them to `casemill serve`.",
        )
