"""`casemill samples`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, print_rows, print_table, tell
from casemill.cli.exports import export_to
from casemill.cli.options import Output, Search, Since, Until, Where, WhichApp

if TYPE_CHECKING:
    from casemill_contracts.api.sampling import Draw, Frame


commands = typer.Typer()
samples = typer.Typer(help="List, add, draw and export samples.", no_args_is_help=True)
commands.add_typer(samples, name="samples")

Purpose = Annotated[
    str | None, typer.Option(help="Only samples drawn for this: estimate, targeted, manual, shadow or judge.")
]
Source = Annotated[str | None, typer.Option(help="Only draws of this frame or alert id.")]
Stratum = Annotated[
    str | None, typer.Option(help="Only draws of this stratum, which is a group of similar requests.")
]
Signal = Annotated[str | None, typer.Option(help="Only draws with this signal, such as tool_failure.")]


def _print_draws(rows: Iterable["Draw"], as_json: bool, empty: str) -> None:
    print_rows(
        rows,
        lambda row: {
            "sample_id": row.sample_id,
            "request_id": row.request_id,
            "stratum": row.stratum,
            "inclusion_probability": row.inclusion_probability,
            "signals": row.signals,
            "model": row.model,
        },
        as_json=as_json,
        empty=empty,
    )


@samples.command("list")
def list_draws(
    purpose: Purpose = None,
    source: Source = None,
    stratum: Stratum = None,
    signal: Signal = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """List the sampled requests, newest first. One that was drawn twice is listed twice."""
    from casemill_contracts.api.sampling import DrawFilter

    with connect(only="draws") as client:
        wanted = DrawFilter(
            purpose=purpose,
            source=source,
            stratum=stratum,
            signal=signal,
            where=where or (),
            since=since,
            until=until,
        )
        rows = client.samples.draws(wanted)
        _print_draws(rows, as_json, "No draws. `casemill run FILE` and `casemill samples now` make some.")


@samples.command()
def add(
    request_ids: Annotated[list[str], typer.Argument(metavar="REQUEST_ID...")],
    app: WhichApp = None,
    as_json: AsJson = False,
) -> None:
    """Make samples of these requests, so that they can be read and labelled."""
    from casemill_contracts.api.sampling import NewSamples

    with connect() as client:
        picked = client.samples.add(NewSamples(request_ids=request_ids, app=app))
        client.settle()
    added = [{"sample_id": row.sample_id, "request_id": row.request_id} for row in picked if row.sample_id]
    print_json(added) if as_json else print_table(added, "Nothing was added.")
    for row in picked:
        if row.problem:
            tell(f"{row.request_id}: {row.problem}")
        elif row.waiting:
            tell(f"{row.request_id}: Its trace is still running. It can be read when that has ended.")
    if len(added) < len(picked):
        raise typer.Exit(2)


@samples.command()
def draw(
    where: Where = None,
    search: Search = None,
    count: Annotated[int, typer.Option(help="How many to draw.")] = 20,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Queue a random sample of the matching requests for labeling. They do not count in the pass rate."""
    from casemill_contracts.api.sampling import TargetedDraw

    with connect() as client:
        draws = client.samples.draw(
            TargetedDraw(where=where or (), search=search, count=count, since=since, until=until)
        )
        client.settle()
    _print_draws(draws, as_json, "No request matches that still has its text and is not a sample already.")


@samples.command()
def export(
    output: Output = None,
    purpose: Purpose = None,
    source: Source = None,
    stratum: Stratum = None,
    signal: Signal = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    _: Annotated[bool, typer.Option("--json", help="Standard output is JSON Lines either way.")] = False,
) -> None:
    """Export samples as JSON Lines, CSV or Parquet, with their redacted messages in OpenAI's chat form."""
    from casemill_contracts.api.sampling import DrawFilter

    with export_to(output) as write, connect() as client:
        wanted = DrawFilter(
            purpose=purpose,
            source=source,
            stratum=stratum,
            signal=signal,
            where=where or (),
            since=since,
            until=until,
        )
        if not write(client.samples.export(wanted).as_json()):
            tell("No samples match. `casemill samples list` shows the draws.")


def _print_frames(frames: Iterable["Frame"], as_json: bool, empty: str) -> None:
    print_rows(
        frames,
        lambda row: {
            "frame_id": row.frame_id,
            "window_start": row.window_start,
            "origin": row.origin,
            "kind": row.kind,
            "population": row.population,
            "drawn": row.drawn,
            "excluded": [f"{count} {reason}" for reason, count in row.excluded.items()],
            "strata": [f"{each.name} {each.drawn}/{each.population}" for each in row.strata],
        },
        as_json=as_json,
        empty=empty,
    )


@samples.command()
def frames(as_json: AsJson = False) -> None:
    """List the frames: the periods of traffic that samples were drawn from, with their strata."""
    with connect(only="frames") as client:
        _print_frames(client.samples.frames(), as_json, "No frames. `casemill run FILE` makes some.")


@samples.command()
def now(as_json: AsJson = False) -> None:
    """Sample the live traffic so far, without waiting for the sampling window to end."""
    with connect() as client:
        sealed = client.samples.seal_now()
        client.settle()
    nothing = "Nothing was drawn: no new live traffic has come, or the budget so far is spent."
    _print_frames(sealed, as_json, f"{nothing} `casemill samples draw` needs no budget.")
