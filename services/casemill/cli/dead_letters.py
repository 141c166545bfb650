"""`casemill dead-letters`."""

from typing import Annotated

import typer

from casemill.cli.common import AsJson, connect, print_rows, say

commands = typer.Typer()
dead_letters = typer.Typer(help="Records that a step could not handle.", no_args_is_help=True)
commands.add_typer(dead_letters, name="dead-letters")

OneStep = Annotated[str | None, typer.Option(help="Only this step's.")]


@dead_letters.command("list")
def list_dead_letters(as_json: AsJson = False) -> None:
    """Show where each one lies and why it failed."""
    with connect() as client:
        print_rows(
            client.operations.dead_letters(),
            lambda row: {
                "at": row.at,
                "step": row.step,
                "topic": row.topic,
                "partition": row.partition,
                "offset": row.offset,
                "reason": row.reason,
            },
            as_json=as_json,
            empty="There are no dead letters.",
        )


@dead_letters.command()
def redrive(step: OneStep = None) -> None:
    """Put them on their topics again, once the cause is fixed."""
    with connect() as client:
        counts = client.operations.redrive(step)
        client.settle()
    say(f"Redrove {counts.redriven}; {counts.expired} had expired from their topics.")


@dead_letters.command()
def discard(step: OneStep = None) -> None:
    """Give them up, so that a step that stopped over too many reads on."""
    with connect() as client:
        say(f"Discarded {client.operations.discard(step).discarded}.")
