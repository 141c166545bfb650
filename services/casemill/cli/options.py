"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CONDITION",
        help="A filter, such as model=gpt-4o, 'latency_ms>3000', 'error=*' or label=fail. "
        "Repeat it, or join several with 'and'.",
    ),
]
Since = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="An ISO date or time (UTC), how long ago (24h, 7d), today, yesterday or all."
    ),
]
Until = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="The end of the time range, which is not included. Written like --since."
    ),
]
Search = Annotated[
    str | None,
    typer.Option(
        metavar="PHRASE", help="Only requests whose text contains this. The audit log records searches."
    ),
]
App = Annotated[str | None, typer.Option(help="Only this application.")]
Session = Annotated[str | None, typer.Option(metavar="ID", help="Only this session.")]
User = Annotated[str | None, typer.Option(metavar="ID", help="Only this user.")]

RequestId = Annotated[str, typer.Argument(metavar="ID", help="A request, trace, span or response id.")]
WhichApp = Annotated[str | None, typer.Option(help="The application, if several use the same request id.")]
AlertId = Annotated[str, typer.Argument(help="An alert's id, from `casemill drift`.")]
TaskId = Annotated[str, typer.Argument(metavar="ID", help="A task's id, or its sample's.")]
GuidelineVersion = Annotated[
    str | None, typer.Option(help="Only labels given under this version of the guideline.")
]
LeakKind = Annotated[
    str, typer.Option(help="What leaked: name, contact, address, identifier, payment, secret or other.")
]
Reason = Annotated[str, typer.Option(help="The reason, which is stored with your name.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", help="Write to this .jsonl, .csv or .parquet file instead of standard output."
    ),
]
