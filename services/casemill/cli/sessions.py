"""`casemill sessions`."""

from typing import Annotated

import typer

from casemill.cli.common import TABLE_ROWS, AsJson, connect, print_rows
from casemill.cli.options import App, Search, Session, Since, Until, User, Where
from casemill.lib.formatting.money import dollars

commands = typer.Typer()


@commands.command()
def sessions(
    sort: Annotated[str, typer.Option(help="recent, cost, errors, bad_feedback or turns.")] = "recent",
    where: Where = None,
    search: Search = None,
    session: Session = None,
    user: User = None,
    app: App = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank sessions by cost, errors, bad feedback, turns or recency. The figures cover the selected requests."""
    from casemill_contracts.api.sessions import SessionRanking

    if not as_json:
        limit = min(limit or TABLE_ROWS + 1, TABLE_ROWS + 1)
    chosen = {"search": search, "session": session, "user": user, "app": app, "since": since, "until": until}
    with connect(only="sessions") as client:
        print_rows(
            client.requests.sessions(SessionRanking(where=where or (), sort=sort, limit=limit, **chosen)),
            lambda row: {
                **row.model_dump(include={"app", "session_id", "turns", "errors", "bad_feedback", "last_at"}),
                "cost": dollars(row.cost_usd),
            },
            as_json=as_json,
            empty="None of those requests has a session.",
        )
