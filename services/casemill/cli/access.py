"""`casemill token` and `casemill audit`."""

from typing import Annotated
from urllib.parse import quote

import typer

from casemill.cli.common import AsJson, connect, print_rows, say
from casemill.lib.errors import BadInput

commands = typer.Typer()
token = typer.Typer(help="Make, list and revoke tokens.", no_args_is_help=True)
commands.add_typer(token, name="token")

Name = Annotated[str, typer.Argument(help="The person or program; labels and the audit log show it.")]
Role = Annotated[str, typer.Option(help="ingest, viewer, labeler, curator, release or admin.")]
Tenants = Annotated[list[str] | None, typer.Option("--tenant", help="Limit it to this tenant. Repeatable.")]


@token.command()
def create(
    name: Name,
    role: Role,
    tenants: Tenants = None,
    expires: Annotated[str | None, typer.Option(help="A lifetime, such as 12h or 90d.")] = None,
) -> None:
    """Print a new token, and nothing else."""
    with connect() as api:
        grant = {"name": name, "role": role, "tenants": tenants or [], "lifetime": expires}
        say(api.post("/v1/tokens", grant)["token"])


@token.command()
def link(name: Name, role: Role, tenants: Tenants = None) -> None:
    """Print a link that signs one person in to a running console. It works once, within a day."""
    with connect() as api:
        if api.transient:
            raise BadInput("No console is running. Start `casemill serve`, then ask for the link again.")
        say(api.post("/v1/signin-links", {"name": name, "role": role, "tenants": tenants or []})["url"])


@token.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens, links and sessions that still work."""
    with connect() as api:
        print_rows(
            api.rows("/v1/tokens"),
            ["name", "role", "tenants", "kind", "created_at", "expires_at"],
            as_json=as_json,
            empty="There are no tokens. Make one with `casemill token create NAME --role ROLE`.",
        )


@token.command()
def revoke(name: Name) -> None:
    """Revoke every token, link and session of a name."""
    with connect() as api:
        say(f"Revoked {api.call('DELETE', '/v1/tokens/' + quote(name))['revoked']}.")


@commands.command()
def audit(
    actor: Annotated[str | None, typer.Option(help="Only this token name.")] = None,
    action: Annotated[str | None, typer.Option(help="Only actions that start with this.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this id.")] = None,
    since: Annotated[str | None, typer.Option(help="An ISO date or time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show who read text and who decided what."""
    with connect() as api:
        rows = api.rows("/v1/audit", actor=actor, action=action, subject=subject, since=since)
        print_rows(
            rows, ["at", "actor", "role", "action", "subject"], as_json=as_json, empty="Nothing matches."
        )
