"""`casemill imports`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, confirmed, connect, print_json, print_rows, say, tell
from casemill.lib.errors import BadInput
from casemill.lib.formatting.counts import counted

if TYPE_CHECKING:
    from casemill_contracts.api.ingest import UndoReceipt

commands = typer.Typer()
imports = typer.Typer(help="List and undo the imports of `casemill run`.", no_args_is_help=True)
commands.add_typer(imports, name="imports")


@imports.command("list")
def list_imports(as_json: AsJson = False) -> None:
    """List the imports, newest first."""
    with connect(only="imports/history") as client:
        print_rows(
            client.ingest.imports(),
            lambda row: {
                "import_id": row.import_id,
                "started_at": row.started_at,
                "by": row.by,
                "files": [*row.files[:3], *["…"] * (len(row.files) > 3)],
                "app": row.app,
                "requests": row.requests,
                "feedback": row.feedback,
                "state": row.state,
            },
            as_json=as_json,
            empty="Nothing has been imported. Import a file with `casemill run FILE`.",
        )


@imports.command()
def undo(
    import_id: Annotated[str, typer.Argument(metavar="ID", help="From `casemill imports list`.")],
    yes: Annotated[
        bool, typer.Option("--yes", help="Do not ask for confirmation, even if labels or cases are lost.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove an import and everything derived from it, so that a corrected file can be imported.

    Requests that also came live or in another import stay. In a script, it asks for confirmation only if
    labels, cases or other work would be lost.
    """
    with connect() as client:
        client.settle()
        state, discard_work = client.ingest.show_import(import_id).state, yes
        if state in ("open", "imported") and not yes:
            preview = client.ingest.undo_receipt(import_id)
            if (discard_work := bool(preview.work)) or sys.stdin.isatty():
                tell(_describe(preview, f"Undoing {import_id} will remove"))
                if not confirmed("Undo it?"):
                    raise BadInput("Nothing was undone. Answer y, or pass --yes.")
        receipt = client.ingest.undo_import(import_id, discard_work=discard_work)
        while receipt.state != "undone":
            client.settle()
            receipt = client.ingest.undo_receipt(import_id)
    if as_json:
        print_json([receipt])
    elif state == "undone":
        say(f"{import_id} was undone already, at {receipt.undone_at:%Y-%m-%d %H:%M:%S} UTC.")
    else:
        say(_describe(receipt, f"Undid {import_id}, which removed"))


def _describe(receipt: "UndoReceipt", opening: str) -> str:
    most = "up to " * (receipt.state == "preview" and receipt.alerts > 0)
    lines = [
        f"{opening} {counted(receipt.requests, 'request')}, {counted(receipt.feedback, 'feedback record')}, "
        f"{counted(receipt.samples, 'sample')} and {most}{counted(receipt.alerts, 'drift alert')}."
    ]
    if receipt.alerts:
        lines.append(
            "Later imports are checked for drift again without it, so some of these alerts may be theirs."
        )
    if receipt.work:
        lines.append("People's work that goes with them:")
        for kind, count in receipt.work.items():
            name = "snapshots lose cases" if kind == "snapshots" else kind.replace("_", " ")
            lines.append(f"  {name:<24}{count:>8,}")
    if receipt.kept_requests:
        lines.append(f"Kept: {counted(receipt.kept_requests, 'request')} that came another way too.")
    if receipt.shared_with:
        lines.append(
            f"Rows that these imports also have stay until they are undone: {', '.join(receipt.shared_with)}."
        )
    return "\n".join(lines)
