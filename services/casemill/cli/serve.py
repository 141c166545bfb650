"""Running Casemill: `serve`, `service`, `migrate` and `dead-letters`."""

from typing import Annotated

import typer

from casemill.cli.common import AsJson, connect, print_rows, say

commands = typer.Typer()

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")]


@commands.command()
def serve(host: Host = "127.0.0.1", port: Port = 4318) -> None:
    """Run everything in one process: OTLP, the API and the console."""
    from casemill.cli.serving import serve_until_stopped
    from casemill.platform.settings.settings import load_settings

    serve_until_stopped(load_settings(), None, host, port, say)


@commands.command()
def service(
    name: Annotated[str, typer.Argument(help="ingest, console, or a service with steps, such as redaction.")],
    host: Host = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="By default 4318 for ingest, 4319 for console, else a free one."),
    ] = None,
) -> None:
    """Run one service on Kafka. Each answers /healthz, /readyz and /metrics."""
    from casemill.cli.serving import serve_until_stopped
    from casemill.platform.settings.settings import load_settings

    usual = {"ingest": 4318, "console": 4319}.get(name, 0)
    serve_until_stopped(load_settings(), name, host, usual if port is None else port, say)


@commands.command()
def migrate() -> None:
    """Create the topics and bring the tables up to date. Several may run at once."""
    with connect() as client:  # every start does both
        client.operations.ready()
    say("Topics and tables are up to date.")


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
