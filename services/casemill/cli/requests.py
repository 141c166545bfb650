"""`casemill requests`."""

from typing import Annotated

import typer

from casemill.cli.common import TABLE_ROWS, AsJson, connect, print_rows

commands = typer.Typer()
requests = typer.Typer(help="The text-free facts of requests.", no_args_is_help=True)
commands.add_typer(requests, name="requests")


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
