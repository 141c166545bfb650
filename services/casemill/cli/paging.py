"""`casemill paging`."""

from typing import Annotated, Literal

import typer

from casemill.cli.common import AsJson, connect, print_rows, tell
from casemill.cli.options import AlertId

commands = typer.Typer()
paging = typer.Typer()
commands.add_typer(paging, name="paging")

NO_SERVER = "no server is running, so live traffic is not watched and nobody is paged"


@paging.callback(invoke_without_command=True)
def receivers(context: typer.Context, as_json: AsJson = False) -> None:
    """List the receivers of alerts, and whether sending to them works."""
    if context.invoked_subcommand:
        return
    with connect() as client:
        print_rows(
            client.paging.receivers(),
            lambda row: {
                "receiver": row.receiver,
                "kind": row.kind,
                "takes": f"{'pages' if row.min_severity == 'page' else 'warnings and pages'} of "
                f"{', '.join(row.apps) or 'all applications'}{', also imported' * row.imports}",
                "last_sent_at": row.last_sent_at,
                "waiting": row.waiting,
                "problem": row.problem,
            },
            as_json=as_json,
            empty="No receiver is set. Add one under [drift.receivers], as docs/reference/paging.md shows.",
        )
        if client.transient:
            tell(f"Note: {NO_SERVER}.")


@paging.command("test")
def send_test(
    severity: Annotated[
        Literal["warn", "page"], typer.Option(help="A page may wake whoever is on call.")
    ] = "page",
    app: Annotated[
        str | None, typer.Option(help="The application that the alert is about. By default, all.")
    ] = None,
    receiver: Annotated[str | None, typer.Option(help="Send it only to this receiver.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send a test alert, and then resolve it. Exits 1 if a receiver fails, or if none is set for such an alert."""
    from casemill_contracts.api.paging import TrialAlert

    with connect() as client:
        results = client.paging.test(TrialAlert(severity=severity, app=app, receiver=receiver)).deliveries
        if app and (apps := [each.app for each in client.drift.sources()]) and app not in apps:
            tell(f"No live request has come from {app}. Check the spelling: there are {', '.join(apps)}.")
    print_rows(results, lambda row: row.model_dump(), as_json=as_json, empty="")
    outcomes = {row.outcome for row in results} - {"not_routed"}
    if not outcomes:
        tell("No receiver would be notified of such an alert.")
    raise typer.Exit(0 if outcomes == {"sent"} else 1)


@paging.command()
def log(alert_id: AlertId, as_json: AsJson = False) -> None:
    """Show which receivers were sent an alert and when, and what is still waiting."""
    with connect() as client:
        print_rows(
            client.paging.deliveries(alert_id),
            lambda row: row.model_dump(),
            as_json=as_json,
            empty="No receiver has been notified of it.",
        )
