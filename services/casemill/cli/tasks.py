"""The commands about one task."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import (
    AsJson,
    connect,
    counted,
    print_json,
    print_table,
    say,
)

if TYPE_CHECKING:
    pass


tasks = typer.Typer()

Key = Annotated[str, typer.Argument(metavar="ID", help="A task's id, or its sample's.")]


@tasks.command()
def show(key: Key, as_json: AsJson = False) -> None:
    """Show a task's labels, and who moved it when and why."""
    with connect() as client:
        task = client.tasks.get(key)
    if as_json:
        print_json([task])
        return
    say(f"{task.task_id} for {task.output_id or task.sample_id}: {task.state}\n")
    given = (
        {
            "annotator": row.annotator,
            "source": row.source,
            "revision": row.revision,
            "label": row.label,
            "critical": row.critical,
            "codes": row.codes,
            "note": row.note,
        }
        for row in task.labels
    )
    print_table(given, "No label to show.")
    say()
    print_table(
        {
            "at": row.at,
            "state": row.state,
            "actor": row.actor,
            "reason": row.reason,
            "comment": row.comment,
            "guideline_version": row.guideline_version,
        }
        for row in task.transitions
    )


@tasks.command()
def reject(key: Key, reason: Annotated[str, typer.Option(help="Why it cannot be judged.")]) -> None:
    """Close a task that cannot be judged. Its labels no longer count."""
    from casemill_contracts.api.tasks import Rejection

    with connect() as client:
        client.tasks.reject(key, Rejection(reason=reason))
        client.settle()
    say("Rejected.")


@tasks.command()
def flag(
    key: Key,
    kind: Annotated[
        str, typer.Option(help="name, contact, address, identifier, payment, secret or other.")
    ] = "other",
) -> None:
    """Report personal data in a sample, which pulls its whole session from every queue and export."""
    from casemill_contracts.api.leases import PrivacyFlag

    with connect() as client:
        others = client.tasks.flag(key, PrivacyFlag(kind=kind)).others
        client.settle()
    along = f", with {counted(len(others), 'other sample')} of its session" if others else ""
    say(f"Withdrawn{along}. To remove the text from the disk too, run `casemill erase`.")
