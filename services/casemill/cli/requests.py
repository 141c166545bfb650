"""`casemill requests`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli import request_actions, request_text
from casemill.cli.common import TABLE_ROWS, AsJson, connect, print_json, print_table, say, tell
from casemill.cli.options import App, RequestId, Search, Session, Since, Until, User, Where, WhichApp
from casemill.cli.summary import different, summary
from casemill.lib.formatting.counts import counted
from casemill.lib.formatting.feedback import feedback_words
from casemill.lib.formatting.money import dollars
from casemill.lib.formatting.steps import nested

if TYPE_CHECKING:
    from casemill_contracts.api.assembly import ListedRequest, ShownRequest

_ONE_NAME = ' Values cannot be joined by "or", which was taken as part of a name.'

commands = typer.Typer()
requests = typer.Typer(help="Find requests, read them and act on them.", no_args_is_help=True)
commands.add_typer(requests, name="requests")


@requests.command("list")
def list_requests(
    where: Where = None,
    search: Search = None,
    session: Session = None,
    user: User = None,
    app: App = None,
    model: Annotated[str | None, typer.Option(help="Only this model.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant.")] = None,
    request_id: Annotated[
        str | None, typer.Option("--id", help="A request, trace, span or response id.")
    ] = None,
    since: Since = None,
    until: Until = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only those that ended in an error.")] = False,
    sort: Annotated[
        str,
        typer.Option(help="newest, oldest, latency, cost or tokens. The last three put the highest first."),
    ] = "newest",
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write all matches to a .jsonl, .csv or .parquet file."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List requests with their feedback, newest first. No text is shown."""
    from casemill.cli.request_files import export_requests
    from casemill_contracts.api.assembly import RequestFilter

    if not (as_json or output):
        limit = min(limit or TABLE_ROWS + 1, TABLE_ROWS + 1)
    with connect(only="requests") as client:
        wanted = RequestFilter(
            where=where or (),
            search=search,
            session=session,
            user=user,
            app=app,
            model=model,
            tenant=tenant,
            request_id=request_id,
            since=since,
            until=until,
            failed=failed or None,
            sort=sort,
            limit=limit,
        )
        if output or as_json:
            count = export_requests(partial(client.requests.export, wanted), output)
            if output:
                tell(f"Wrote {counted(count, 'request')}.")
            return
        print_table(
            (
                {
                    "started_at": row.started_at,
                    "app": row.app,
                    "request_id": row.request_id,
                    "model": row.model,
                    "input_tokens": row.input_tokens,
                    "output_tokens": row.output_tokens,
                    "cost": dollars(row.cost_usd),
                    "latency_ms": row.latency_ms,
                    "error": row.error,
                    "failed_tools": _failed_tools(row),
                    "feedback": _feedback(row),
                }
                for row in client.requests.list(wanted)
            ),
            empty="No request matches." + _ONE_NAME * any(" or " in each.lower() for each in wanted.where)
            if wanted.query() or wanted.conditions()
            else "There are no requests. Import some with `casemill run FILE`, or send them to `casemill serve`.",
        )


@requests.command()
def show(
    request_id: RequestId,
    app: WhichApp = None,
    as_json: AsJson = False,
) -> None:
    """Show a request's details, and its agents, model calls, tool calls and retrievals. No text is shown."""
    with connect(only="requests") as client:
        request = client.requests.show(request_id, app)
    if as_json:
        print_json([request])
        return
    say("\n".join(f"{name:12}{value}" for name, value in _headlines(request).items() if value) + "\n")
    print_table(_step_rows(request), most=len(request.steps))


requests.command()(summary)
requests.command()(different)
requests.add_typer(request_text.commands)
requests.add_typer(request_actions.commands)


def _failed_tools(request: "ListedRequest") -> list[str]:
    malformed = (f"{name} (malformed)" for name in request.malformed_tools)
    return list(dict.fromkeys([*request.failed_tools, *malformed]))


def _feedback(request: "ListedRequest") -> list[str]:
    scores = (feedback_words(name, value) for name, value in request.feedback.items())
    return [*scores, *dict.fromkeys(request.categories.values())]


def _headlines(request: "ShownRequest") -> dict[str, object]:
    counts = {
        "in": request.input_tokens,
        "of them cached": request.cached_tokens or None,
        "out": request.output_tokens,
    }
    unread = f" ({', '.join(request.unread)})" * bool(request.unread)
    return {
        "Request": f"{request.request_id} of {request.app}",
        "Tenant": request.tenant,
        "Session": request.session_id,
        "User": request.user_id,
        "Topic": request.topic_id,
        "Model": request.model,
        "Prompt": request.prompt_version and f"version {request.prompt_version}",
        "Started": f"{request.started_at:%Y-%m-%d %H:%M:%S} UTC",
        "Took": request.latency_ms is not None and f"{request.latency_ms:,.0f} ms",
        "Tokens": ", ".join(f"{count:,} {words}" for words, count in counts.items() if count is not None),
        "Cost": "unknown" if request.cost_usd is None else dollars(request.cost_usd),
        "Error": request.error,
        "Feedback": ", ".join(_feedback(request)),
        "Replayable": f"no: {request.unreplayable.replace('_', ' ')}{unread}"
        if request.unreplayable
        else "yes",
    }


def _step_rows(request: "ShownRequest") -> Iterator[dict[str, object]]:
    """Each step under its parent."""
    for depth, position in nested(request.steps):
        step = request.steps[position]
        yield {
            "step": f"{'  ' * min(depth, 12)}{step.kind.replace('_', ' ')} {step.name}".rstrip(),
            "agent": step.agent,
            "model": step.model,
            "input_tokens": step.input_tokens,
            "output_tokens": step.output_tokens,
            "cost": dollars(step.cost_usd),
            "duration_ms": step.duration_ms,
            "error": step.error or ("malformed arguments" if step.malformed else None),
            "number": position,
        }
