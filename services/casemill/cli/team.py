"""The commands of whoever leads the labeling team."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import (
    AsJson,
    connect,
    print_json,
    print_rows,
    say,
)

if TYPE_CHECKING:
    pass

labels = typer.Typer()
tasks = typer.Typer()


@labels.command()
def agreement(
    guideline_version: Annotated[str | None, typer.Option(help="Only labels under this version.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show Cohen's, weighted and Fleiss' kappa for each field, with 95% intervals."""
    with connect() as client:
        rows = client.team.agreement(guideline_version)
        print_rows(
            rows,
            lambda row: {
                "source": row.source,
                "field": row.field,
                "statistic": row.statistic,
                "annotators": row.annotators,
                "tasks": row.tasks,
                "observed": row.observed,
                "kappa": "undefined"
                if row.kappa is None
                else f"{row.kappa:.2f} [{row.low:.2f}, {row.high:.2f}]",
                "note": "thin" if row.thin else "",
            },
            as_json=as_json,
            empty="No task has two labels from one source yet.",
        )


@labels.command()
def guidelines(as_json: AsJson = False) -> None:
    """List every version of the guideline, with its text and failure codes."""
    with connect() as client:
        found = list(client.team.guidelines())
    if as_json:
        print_json(found)
        return
    for each in found:
        say(f"Version {each.version}{' (current)' * each.current}, since {each.since:%Y-%m-%d %H:%M} UTC")
        say(f"Codes: {', '.join(each.codes)}\n{each.text or 'Its text was not recorded.'}\n")


@tasks.command("list")
def list_tasks(
    state: Annotated[str | None, typer.Option(help="Only this state, such as review_required.")] = None,
    as_json: AsJson = False,
) -> None:
    """List tasks in the order in which they are served."""
    from casemill_contracts.api.tasks import TaskFilter

    with connect() as client:
        print_rows(
            client.tasks.list(TaskFilter(state=state)),
            lambda row: {
                "task_id": row.task_id,
                "sample_id": row.sample_id,
                "state": row.state,
                "labels_needed": row.labels_needed,
                "holder": row.holder,
                "created_at": row.created_at,
            },
            as_json=as_json,
            empty="No task matches. Samples are queued as soon as they are drawn.",
        )
