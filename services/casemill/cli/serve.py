"""`casemill serve`, `service` and `migrate`."""

from typing import Annotated

import typer

from casemill.cli.common import connect, say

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
    name: Annotated[str, typer.Argument(help="The service, such as ingest, console, redaction or assembly.")],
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
    """Create the Kafka topics and bring the tables up to date. It is safe to run several at once."""
    with connect() as client:  # every start does both
        client.operations.ready()
    say("Topics and tables are up to date.")
