"""`casemill samples` and `casemill quality`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from casemill.cli.common import AsJson, Cell, connect, print_rows, say, tell
from casemill.cli.exports import export_to
from casemill_contracts.dimensions import DIMENSIONS

commands = typer.Typer()
samples = typer.Typer(help="List, add, draw and export samples.", no_args_is_help=True)
commands.add_typer(samples, name="samples")

Since = Annotated[str | None, typer.Option(help="Only traffic from this ISO date or time on (UTC).")]
Until = Annotated[str | None, typer.Option(help="Only traffic before this ISO date or time (UTC).")]
Purpose = Annotated[str | None, typer.Option(help="estimate, targeted, manual, shadow or judge.")]
Source = Annotated[str | None, typer.Option(help="Only draws of this frame or alert id.")]
Stratum = Annotated[str | None, typer.Option(help="Only draws of this stratum.")]
Signal = Annotated[str | None, typer.Option(help="Only draws with this signal, such as tool_failure.")]


def _print_draws(rows: Iterable[Any], as_json: bool, empty: str) -> None:
    columns = ["sample_id", "request_id", "stratum", "inclusion_probability", "signals", "model"]
    print_rows(rows, columns, as_json=as_json, empty=empty)


@samples.command("list")
def list_draws(
    purpose: Purpose = None,
    source: Source = None,
    stratum: Stratum = None,
    signal: Signal = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """List the draws, the newest first. A sample that was chosen twice has two."""
    wanted = {"purpose": purpose, "source": source, "stratum": stratum, "signal": signal}
    with connect() as api:
        rows = api.rows("/v1/draws", **wanted, since=since, until=until)
        _print_draws(rows, as_json, "No draws. `casemill run FILE` and `casemill samples now` make some.")


@samples.command()
def add(
    request_ids: Annotated[list[str], typer.Argument(metavar="REQUEST_ID...")],
    app: Annotated[str | None, typer.Option(help="The application, if several use the same id.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make samples of these requests, so that they can be read and labelled. It is audited."""
    with connect() as api:
        picked = api.post("/v1/samples", {"request_ids": request_ids, "app": app})
        api.settle()
    added = [{key: row[key] for key in ("sample_id", "request_id")} for row in picked if row["sample_id"]]
    print_rows(added, ["sample_id", "request_id"], as_json=as_json, empty="Nothing was added.")
    for row in picked:
        if row["problem"]:
            tell(f"{row['request_id']}: {row['problem']}")
    if len(added) < len(picked):
        raise typer.Exit(2)


@samples.command()
def draw(
    where: Annotated[
        list[str] | None,
        typer.Option(help="A condition, such as model=gpt-4o or 'latency_ms>3000'. Repeat it to narrow."),
    ] = None,
    count: Annotated[int, typer.Option(help="How many to draw.")] = 20,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Queue a random choice of the matching requests. These stay out of the quality estimate."""
    with connect() as api:
        draws = api.post("/v1/draws", {"where": where or [], "count": count, "since": since, "until": until})
        api.settle()
    _print_draws(draws, as_json, "No request matches that still has its text and is not a sample already.")


@samples.command()
def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file, instead of standard output.")
    ] = None,
    purpose: Purpose = None,
    source: Source = None,
    stratum: Stratum = None,
    signal: Signal = None,
    since: Since = None,
    until: Until = None,
    _: Annotated[bool, typer.Option("--json", help="The output is JSON Lines either way.")] = False,
) -> None:
    """Write samples as JSON Lines or Parquet, with their redacted messages in OpenAI's chat form. It is audited."""
    wanted = {"purpose": purpose, "source": source, "stratum": stratum, "signal": signal}
    with export_to(output) as write, connect() as api:
        if not write(api.rows("/v1/samples", **wanted, since=since, until=until)):
            tell("No samples match. `casemill samples list` shows the draws.")


def _print_frames(frames: Iterable[Any], as_json: bool, empty: str) -> None:
    columns: dict[str, Cell] = {
        **{name: name for name in ("frame_id", "window_start", "origin", "kind", "population", "drawn")},
        "excluded": lambda frame: [f"{count} {reason}" for reason, count in frame["excluded"].items()],
        "strata": lambda frame: [f"{s['name']} {s['drawn']}/{s['population']}" for s in frame["strata"]],
    }
    print_rows(frames, columns, as_json=as_json, empty=empty)


@samples.command()
def frames(as_json: AsJson = False) -> None:
    """List the frames that draws were made from, with their strata and exclusions."""
    with connect() as api:
        _print_frames(api.rows("/v1/frames"), as_json, "No frames. `casemill run FILE` makes some.")


@samples.command()
def now(as_json: AsJson = False) -> None:
    """Draw from the live traffic so far, without waiting for its window to close."""
    with connect() as api:
        sealed = api.post("/v1/frames")
        api.settle()
    nothing = "Nothing was drawn: no new live traffic has come, or the budget so far is spent."
    _print_frames(sealed, as_json, f"{nothing} `casemill samples draw` needs no budget.")


_QUALITY_COLUMNS: dict[str, Cell] = {
    "slice": lambda row: row["slice"] or "all traffic",
    "pass rate": lambda row: None if row["estimate"] is None else f"{row['estimate']:.1%}",
    "95% interval": lambda row: f"{row['low']:.1%} to {row['high']:.1%}" if row["labels"] else None,
    "labels": lambda row: [f"{count} {source}" for source, count in row["sources"].items()],
    "requests": lambda row: f"{row['requests']:,}",
    "raw feedback": lambda row: (
        f"{row['feedback_rate']:.1%} good, on {row['feedback_coverage']:.1%}"
        if row["feedback_count"]
        else None
    ),
    "note": lambda row: ("thin" if row["thin"] else " ") if row["labels"] else "no labels",
}


@commands.command()
def quality(
    by: Annotated[
        list[str] | None,
        typer.Option(help=f"Only this: {', '.join(DIMENSIONS)} or window. Repeatable."),
    ] = None,
    days: Annotated[int | None, typer.Option(help="Only the newest frames, this many days of them.")] = None,
    since: Since = None,
    until: Until = None,
    source: Annotated[
        str | None, typer.Option(help="Count only labels from human, model, rule or simulated.")
    ] = None,
    slices: Annotated[int, typer.Option(help="How many of each dimension's largest slices to give.")] = 50,
    labels_only: Annotated[bool, typer.Option("--labels-only", help="Leave out a judge's scores.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the weighted pass rate with its interval, overall and by slice, beside the raw feedback rate."""
    wanted = {"days": days, "since": since, "until": until, "labels_only": labels_only}
    with connect() as api:
        rows = list(api.rows("/v1/quality", **wanted, by=by or None, source=source, slices=slices))
    overall = rows[0]
    shown = rows if as_json or overall["requests"] else []
    print_rows(shown, _QUALITY_COLUMNS, as_json=as_json, empty="No samples were drawn for this period yet.")
    if as_json or not shown:
        return
    if not overall["labels"]:
        kind = f"{source} label" if source else "label"
        say(
            f"\nNo sample has a {kind} yet. Label some in the console, or with `casemill labels import FILE`."
        )
    elif left_out := overall["requests"] - overall["covered"]:
        say(f"\nThe rate leaves out {left_out:,} requests, in frames that have no label yet.")
    if overall["judged"]:
        alone = f"{overall['labels_low']:.1%} to {overall['labels_high']:.1%}"
        say(
            f"\nIt includes a judge's scores of {overall['judged']:,} requests. The labels alone give {alone}."
        )
    if others := [source for source in overall["sources"] if source != "human"]:
        say(f"\nIt counts {' and '.join(others)} labels, which are not people's judgements.")
