"""`casemill erase`."""

from typing import Annotated, Any

import typer

from casemill.cli.common import AsJson, confirmed, connect, print_json, say, tell
from casemill.lib.errors import BadInput

commands = typer.Typer()


@commands.command()
def erase(
    request: Annotated[str | None, typer.Option(metavar="ID", help="A request id or trace id.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="A session id, as it was sent.")] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="A user id, as it was sent.")] = None,
    case: Annotated[str | None, typer.Option(metavar="ID", help="A written case.")] = None,
    app: Annotated[str | None, typer.Option(help="The application, if several use the request id.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase a request, a session, a user or a written case, with all that was made of it, and print a receipt."""
    ids = {"request": request, "session": session, "user": user, "case": case}
    given = [(scope, id_.strip()) for scope, id_ in ids.items() if id_ and id_.strip()]
    if len(given) != 1:
        raise BadInput("Give exactly one of --request, --session, --user and --case.")
    subject = {"scope": given[0][0], "id": given[0][1], "app": app}
    with connect() as api:
        api.settle()
        if not yes:
            _confirm(api.post("/v1/erasures/preview", subject))
        receipt = api.post("/v1/erasures", subject)
        while receipt["erasure_id"]:
            api.settle()
            receipt = api.get(f"/v1/erasures/{receipt['erasure_id']}")
            if receipt["state"] == "erased":
                break
    if as_json:
        print_json([receipt])
    else:
        say(_describe(receipt))


def _rows(receipt: dict[str, Any]) -> str:
    counts = receipt["rows"] | {"tasks in Label Studio": receipt["label_studio_tasks"]}
    return "\n".join(f"  {name:<24}{count:>8,}" for name, count in counts.items() if count)


def _moment(iso: str) -> str:
    return f"{iso[:19].replace('T', ' ')} UTC"


def _confirm(preview: dict[str, Any]) -> None:
    if not preview["rows"]:
        return
    tell(f"This will erase for good, in rows by table:\n{_rows(preview)}")
    if not confirmed("Erase them?"):
        raise BadInput("Nothing was erased. Answer y, or pass --yes.")


def _describe(receipt: dict[str, Any]) -> str:
    if receipt["state"] == "nothing_found":
        earlier = f" It was erased at {_moment(at)}." if (at := receipt["erased_earlier"]) else ""
        lines = [f"Nothing is stored for that {receipt['scope']}, so nothing was erased.{earlier}"]
    else:
        finished = _moment(receipt["finished_at"])
        lines = [f"Receipt {receipt['erasure_id']}: these rows were off the disk at {finished}."]
        lines += [_rows(receipt), "Kept:", *(f"  {line}" for line in receipt["kept"])]
    return "\n".join([*lines, "Out of reach:", *(f"  {line}" for line in receipt["out_of_reach"])])
