"""The commands of whoever leads the labeling team."""

from typing import Annotated

import typer

from casemill.cli import guideline, queues
from casemill.cli.common import AsJson, connect, counted, print_json, print_rows, say
from casemill.cli.queues import with_interval
from casemill.lib.errors import BadInput

labels = typer.Typer()
tasks = typer.Typer()
commands = typer.Typer(help="Lead the labeling team: guideline, anchors and queues.", no_args_is_help=True)
labels.add_typer(guideline.labels)
for part in (guideline.commands, queues.commands):
    commands.add_typer(part)

_Version = Annotated[str | None, typer.Option(help="Only labels under this version.")]
_Task = Annotated[str, typer.Argument(metavar="ID", help="A task's id, or its sample's.")]


@labels.command()
def agreement(guideline_version: _Version = None, as_json: AsJson = False) -> None:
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


@tasks.command()
def unsettled(as_json: AsJson = False) -> None:
    """List the tasks that wait for a second label, and why."""
    with connect() as client:
        found = list(client.team.unsettled())
    print_rows(
        found,
        lambda row: {
            "task_id": row.task_id,
            "label": row.label,
            "annotator": row.annotator,
            "others who can label it": row.others or "nobody",
            "why": row.why,
        },
        as_json=as_json,
        empty="No task waits for a second label.",
    )
    if not as_json and any(row.is_stuck for row in found):
        say("Invite a second labeler, or accept the labels as they are: casemill tasks settle --all")


@tasks.command()
def settle(
    keys: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Of tasks or samples.")] = None,
    all_stuck: Annotated[bool, typer.Option("--all", help="All that nobody else can label.")] = False,
    as_json: AsJson = False,
) -> None:
    """Accept a task's one label without a second."""
    from casemill_contracts.api.team import MAX_TASKS_AT_ONCE, Settled, SettlingOrder

    if bool(keys) == all_stuck:
        raise BadInput("Give either ids or --all. `casemill tasks unsettled` lists the tasks.")
    with connect() as client:
        keys = keys or [row.task_id for row in client.team.unsettled() if row.is_stuck]
        parts = [
            client.team.settle(SettlingOrder(tasks=tuple(keys[start : start + MAX_TASKS_AT_ONCE])))
            for start in range(0, len(keys), MAX_TASKS_AT_ONCE)
        ]
    done = Settled(settled=sum(part.settled for part in parts), already=sum(part.already for part in parts))
    if as_json:
        print_json([done])
    else:
        before = f"; {done.already:,} accepted before" * bool(done.already)
        say(f"Settled {counted(done.settled, 'task')}{before}.")


@commands.command()
def labelers(
    days: Annotated[int, typer.Option(help="Of the last so many days.")] = 30,
    guideline_version: _Version = None,
    as_json: AsJson = False,
) -> None:
    """Show each labeler's accuracy, consistency and pace, with 95% intervals."""
    from casemill_contracts.api.team import ScoreFilter

    with connect() as client:
        print_rows(
            client.team.labelers(ScoreFilter(days=days, guideline_version=guideline_version)),
            lambda row: {
                "annotator": row.annotator,
                "source": row.source,
                "labels": row.labels,
                "anchors": row.anchors,
                "accuracy": with_interval(row.accuracy, ".0%"),
                "failures missed": row.missed if row.anchors else None,
                "repeats": row.repeats,
                "consistency": with_interval(row.consistency, ".0%"),
                "skipped": row.skipped,
                "seconds a label": with_interval(row.seconds, ".0f"),
            },
            as_json=as_json,
            empty="Nobody has labelled in this period.",
        )


@commands.command()
def anchors(as_json: AsJson = False) -> None:
    """List the anchors, with their known answers and how often labelers gave those."""
    with connect() as client:
        print_rows(
            client.team.anchors(),
            lambda row: row.model_dump(exclude={"task_id"}),
            as_json=as_json,
            empty="There is none. `casemill team add-anchor ID` makes one of a task with an accepted label.",
        )


@commands.command()
def add_anchor(
    keys: Annotated[list[str], typer.Argument(metavar="ID...", help="Of tasks or samples.")],
    as_json: AsJson = False,
) -> None:
    """Serve tasks with accepted labels to labelers again, hidden among the others."""
    from casemill_contracts.api.team import NewAnchor

    with connect() as client:
        for key in keys:
            anchor = client.team.add_anchor(NewAnchor(task=key))
            if as_json:
                print_json([anchor])
            else:
                say(f"{anchor.sample_id} is an anchor, and its known answer is {anchor.label}.")


@commands.command()
def retire_anchor(
    key: _Task,
    void: Annotated[bool, typer.Option("--void", help="It was unfair: its answers no longer count.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stop serving an anchor."""
    with connect() as client:
        anchor = client.team.retire_anchor(key, void=void)
    if as_json:
        print_json([anchor])
    else:
        say(f"It is retired, and its answers {'no longer' if anchor.state == 'void' else 'still'} count.")
