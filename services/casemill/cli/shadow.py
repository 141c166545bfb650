"""`casemill shadow`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_rows, say
from casemill.lib.formatting.shares import percent
from casemill.replaying.engine_file import read_engine

if TYPE_CHECKING:
    from casemill_contracts.api.replay import ShadowSummary


shadow = typer.Typer(help="Mirror a share of live traffic to an engine.", no_args_is_help=True)


@shadow.command()
def start(
    name: str,
    candidate: Annotated[Path, typer.Option(help="The engine file of the model to test.", metavar="FILE")],
    share: Annotated[str, typer.Option(help="The share of live requests to mirror, such as 0.05 or 5%.")],
    max_per_day: Annotated[int, typer.Option(min=1, help="The most requests in any 24 hours.")] = 2000,
) -> None:
    """Replay a share of the requests that arrive from now on, until it is stopped."""
    from casemill_contracts.api.replay import NewShadow

    engine = read_engine(candidate)
    with connect() as client:
        started = client.shadows.start(
            NewShadow(name=name, engine=engine, share=share, max_per_day=max_per_day)
        )
        say(f"Shadow {name} is on. The console charts it at /runs/shadows/{started.shadow_id}")
        if client.transient:
            say("It mirrors only while `casemill serve` runs.")


@shadow.command("list")
def list_shadows(as_json: AsJson = False) -> None:
    """List the shadow runs, and how often each agrees with production."""
    with connect(only="shadows") as client:
        print_rows(
            client.shadows.list(),
            lambda row: {
                "name": row.name,
                "state": row.state,
                "model": row.model,
                "share": row.share,
                "mirrored": row.mirrored,
                "agreement (95% interval)": _agreement(row),
                "problem": row.problem,
            },
            as_json=as_json,
            empty="There are no shadows. Start one with `casemill shadow start NAME --candidate FILE --share 5%`.",
        )


@shadow.command()
def stop(name: str) -> None:
    """Stop mirroring. The results stay."""
    with connect() as client:
        say(f"Stopped, after {client.shadows.stop(name).mirrored:,} requests.")


def _agreement(row: "ShadowSummary") -> str:
    if not row.graded:
        return ""
    return f"{percent(row.agreement)} of {row.graded:,} ({percent(row.low)} to {percent(row.high)})"
