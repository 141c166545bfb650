"""`casemill dead-letters`."""

from typing import Annotated

import typer

from casemill.cli.common import AsJson, connect, print_rows, say

commands = typer.Typer()
dead_letters = typer.Typer(
    help="List, retry or discard records that the pipeline could not process.", no_args_is_help=True
)
commands.add_typer(dead_letters, name="dead-letters")

OneStep = Annotated[str | None, typer.Option(help="Only those of this pipeline step.")]


@dead_letters.command("list")
def list_dead_letters(as_json: AsJson = False) -> None:
    """List the records that could not be processed, and why."""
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
    """Retry the records, once the cause is fixed."""
    with connect() as client:
        counts = client.operations.redrive(step)
        client.settle()
    say(f"Redrove {counts.redriven}; {counts.expired} had expired from their topics.")


@dead_letters.command()
def discard(step: OneStep = None) -> None:
    """Discard the records. A step that had stopped because of them continues."""
    with connect() as client:
        say(f"Discarded {client.operations.discard(step).discarded}.")
