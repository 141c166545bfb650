"""The options with which commands select requests."""

from typing import Annotated

import typer

Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CONDITION",
        help="Such as model=gpt-4o, 'latency_ms>3000', 'error=*' or label=fail. Repeat it, or join them by 'and'.",
    ),
]
Since = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="An ISO date or time (UTC), how long ago (24h, 7d), today, yesterday or all."
    ),
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="The same, itself left out.")]
Search = Annotated[
    str | None, typer.Option(metavar="PHRASE", help="A phrase in the kept text. Searching is audited.")
]
App = Annotated[str | None, typer.Option(help="Only this application.")]
Session = Annotated[str | None, typer.Option(metavar="ID", help="Only this session.")]
User = Annotated[str | None, typer.Option(metavar="ID", help="Only this user.")]
