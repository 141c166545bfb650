"""`casemill erase`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, confirmed, connect, print_json, say, tell
from casemill.cli.options import WhichApp, Yes
from casemill.lib.errors import BadInput

if TYPE_CHECKING:
    from casemill_contracts.api.erasure import ErasureReceipt


commands = typer.Typer()


@commands.command()
def erase(
    request: Annotated[str | None, typer.Option(metavar="ID", help="A request id or trace id.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="A session id, as it was sent.")] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="A user id, as it was sent.")] = None,
    case: Annotated[
        str | None, typer.Option(metavar="ID", help="The id of a case that was written by hand.")
    ] = None,
    app: WhichApp = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase a request, a session, a user or a written case, and everything derived from it. Prints a receipt."""
    from casemill_contracts.api.erasure import ErasureSubject

    ids = {"request": request, "session": session, "user": user, "case": case}
    given = [(scope, id_.strip()) for scope, id_ in ids.items() if id_ and id_.strip()]
    if len(given) != 1:
        raise BadInput("Give exactly one of --request, --session, --user and --case.")
    with connect() as client:
        client.settle()
        subject = ErasureSubject(scope=given[0][0], id=given[0][1], app=app)
        if not yes:
            _confirm(client.erasures.preview(subject))
        receipt = client.erasures.order(subject)
        while receipt.erasure_id:
            client.settle()
            receipt = client.erasures.receipt(receipt.erasure_id)
            if receipt.state == "erased":
                break
    if as_json:
        print_json([receipt])
    else:
        say(_describe(receipt))


def _rows(receipt: "ErasureReceipt") -> str:
    counts = receipt.rows | {"tasks in Label Studio": receipt.label_studio_tasks}
    return "\n".join(f"  {name:<24}{count:>8,}" for name, count in counts.items() if count)


def _moment(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def _confirm(preview: "ErasureReceipt") -> None:
    if not preview.rows:
        return
    tell(f"This will permanently erase these rows:\n{_rows(preview)}")
    if not confirmed("Erase them?"):
        raise BadInput("Nothing was erased. Answer y, or pass --yes.")


def _describe(receipt: "ErasureReceipt") -> str:
    if receipt.state == "nothing_found":
        earlier = f" It was erased at {_moment(at)}." if (at := receipt.erased_earlier) else ""
        lines = [f"Nothing is stored for that {receipt.scope}, so nothing was erased.{earlier}"]
        if receipt.scope in ("user", "session"):
            lines.append("If any of their requests from before now arrive later, they are dropped.")
    else:
        finished = _moment(receipt.finished_at)
        lines = [f"Receipt {receipt.erasure_id}: these rows were off the disk at {finished}."]
        lines += [_rows(receipt), "Kept:", *(f"  {line}" for line in receipt.kept)]
    return "\n".join([*lines, "Out of reach:", *(f"  {line}" for line in receipt.out_of_reach)])
