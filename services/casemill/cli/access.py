"""`casemill token` and `casemill audit`."""

from typing import Annotated

import typer

from casemill.cli.common import AsJson, connect, print_rows, say
from casemill.cli.options import Since
from casemill.lib.errors import BadInput

commands = typer.Typer()
token = typer.Typer(help="Create, list and revoke access tokens.", no_args_is_help=True)
commands.add_typer(token, name="token")

Name = Annotated[
    str,
    typer.Argument(help="Who will use it: a person or a program. Labels and the audit log show this name."),
]
Role = Annotated[str, typer.Option(help="ingest, viewer, labeler, curator, release or admin.")]
Tenants = Annotated[list[str] | None, typer.Option("--tenant", help="Limit it to this tenant. Repeatable.")]


@token.command()
def create(
    name: Name,
    role: Role,
    tenants: Tenants = None,
    expires: Annotated[
        str | None, typer.Option(help="How long it works, such as 12h or 90d. By default it never expires.")
    ] = None,
) -> None:
    """Create a token and print it. It cannot be shown again."""
    from casemill_contracts.api.access import NewToken

    with connect() as client:
        grant = NewToken(name=name, role=role, tenants=tenants or (), lifetime=expires)
        say(client.access.create_token(grant).token)


@token.command()
def link(name: Name, role: Role, tenants: Tenants = None) -> None:
    """Print a link that signs one person in to a running console. It works once, within a day."""
    from casemill_contracts.api.access import Grant

    with connect() as client:
        if client.transient:
            raise BadInput("No console is running. Start `casemill serve`, then ask for the link again.")
        say(client.access.create_link(Grant(name=name, role=role, tenants=tenants or ())).url)


@token.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens, sign-in links and browser sessions that still work."""
    with connect(only="tokens") as client:
        print_rows(
            client.access.tokens(),
            lambda row: {
                "name": row.name,
                "role": row.role,
                "tenants": row.tenants,
                "kind": row.kind,
                "created_at": row.created_at,
                "expires_at": row.expires_at,
            },
            as_json=as_json,
            empty="There are no tokens. Make one with `casemill token create NAME --role ROLE`.",
        )


@token.command()
def revoke(name: Name) -> None:
    """Revoke every token, sign-in link and browser session with this name."""
    with connect() as client:
        say(f"Revoked {client.access.revoke(name).revoked}.")


@commands.command()
def audit(
    actor: Annotated[str | None, typer.Option(help="Only this token name.")] = None,
    action: Annotated[str | None, typer.Option(help="Only actions that start with this.")] = None,
    subject: Annotated[
        str | None, typer.Option(help="Only entries about this id, such as a sample's.")
    ] = None,
    since: Since = None,
    as_json: AsJson = False,
) -> None:
    """Show who read text and who decided what."""
    from casemill_contracts.api.access import AuditFilter

    with connect(only="audit") as client:
        rows = client.access.audit(AuditFilter(actor=actor, action=action, subject=subject, since=since))
        print_rows(
            rows,
            lambda row: {
                "at": row.at,
                "actor": row.actor,
                "role": row.role,
                "action": row.action,
                "subject": row.subject,
            },
            as_json=as_json,
            empty="Nothing matches.",
        )
