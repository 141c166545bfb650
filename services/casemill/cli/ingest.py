"""`casemill run` and `casemill requests`."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casemill.cli.common import TABLE_ROWS, AsJson, connect, print_json, print_rows, say
from casemill.lib.errors import BadInput, Forbidden

if TYPE_CHECKING:
    from casemill.client import Api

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

    Importing a file again changes nothing. A broken or conflicting row is reported with its line, and the
    others still load. The exit code is 0 if any row loaded, and 2 if none did.
    """
    from casemill.cli.importing import Import, check_columns
    from casemill.lib.bodies.columns import parse_map

    mapping = parse_map(pairs or ())
    check_columns(files, mapping)
    with connect() as api:
        before = api.get("/v1/imports")
        job = Import(api, mapping, app, dates.value if dates else None)
        for path in files:
            job.load(path)
        unused = list(job.columns.unused)
        if not job.counts["loaded"]:
            hint = f" Use --map FIELD=COLUMN for: {', '.join(unused[:30])}." if unused else ""
            raise BadInput(f"No row could be loaded.{hint}" if job.counts["rows"] else "There are no rows.")
        while not api.post("/v1/imports/close")["closed"]:
            pass
        api.settle()
        summary = {**job.counts, **_totals(api, before), **_findings(api), "unused_columns": unused}
    if as_json:
        print_json([summary])
    else:
        _describe(summary)


def _totals(api: "Api", before: dict[str, int]) -> dict[str, Any]:
    after: dict[str, Any] = api.get("/v1/imports")
    return after | {f"new_{name}": after[name] - before[name] for name in ("requests", "feedback")}


def _findings(api: "Api") -> dict[str, Any]:
    """What sampling and drift made of imported traffic. A token that may only send is not told."""
    try:
        frames = [frame for frame in api.rows("/v1/frames") if frame["origin"] == "import"]
        drift = api.get("/v1/drift/imports/latest")
    except Forbidden:
        return {}
    strata: Counter[str] = Counter()
    for frame in frames:
        strata.update({each["name"]: each["drawn"] for each in frame["strata"] if each["drawn"]})
    return {"samples": strata.total(), "strata": dict(strata.most_common()), "drift": drift}


def _describe(summary: dict[str, Any]) -> None:
    problems = "".join(
        f", {summary[name]:,} {words}"
        for name, words in (("repeated", "seen before"), ("broken", "broken"), ("conflicts", "in conflict"))
        if summary[name]
    )
    unmatched = f", {summary['unmatched_feedback']:,} without a request" * bool(summary["unmatched_feedback"])
    say(f"Rows      {summary['rows']:,} read{problems}")
    say(f"Requests  {summary['requests']:,} imported in all, {summary['new_requests']:,} new")
    say(f"Feedback  {summary['feedback']:,} imported in all, {summary['new_feedback']:,} new{unmatched}")
    if removed := summary["removed"]:
        say(f"Removed   {_counted(removed)}")
    if summary.get("samples"):
        say(f"Samples   {summary['samples']:,} in all, drawn for labeling: {_counted(summary['strata'])}")
    elif "samples" in summary:
        say("Samples   none, since only a request with text can be one")
    if summary.get("drift"):
        say(f"Drift     {summary['drift']['summary']}")
    if unused := summary["unused_columns"]:
        say(f"Not kept  {', '.join(unused[:30])} (keep a column with --map attributes.NAME=COLUMN)")
    if "samples" in summary:
        say("\nNext")
        for command, purpose in _next_steps(summary):
            say(f"  casemill {command:16}{purpose}")


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(counts).most_common())


def _next_steps(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if summary["drift"] and summary["drift"]["alerts"]:
        yield "drift", "see what moved, when and in which slice"
    if summary["samples"]:
        yield "samples list", "see what was drawn, and with what probability"
        yield "serve", "read and label the samples in the console"
        yield "quality", "estimate the pass rate of all requests from those labels"
    else:
        yield "requests list", "see each request's tokens, latency and error"
        yield "serve", "open the console"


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
    wanted = {
        "app": app,
        "model": model,
        "tenant": tenant,
        "request_id": request_id,
        "failed": failed or None,
    }
    if not as_json:
        limit = min(limit or TABLE_ROWS + 1, TABLE_ROWS + 1)
    with connect() as api:
        print_rows(
            api.rows("/v1/requests", **wanted, since=since, until=until, limit=limit),
            {
                **{name: name for name in ("started_at", "app", "request_id", "model")},
                **{name: name for name in ("input_tokens", "output_tokens", "latency_ms", "error")},
                "feedback": lambda row: [f"{name} {value:g}" for name, value in row["feedback"].items()],
            },
            as_json=as_json,
            empty="There are no such requests. Import some with `casemill run FILE`, or send them to `casemill serve`.",
        )
