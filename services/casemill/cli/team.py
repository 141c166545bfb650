"""The commands of whoever leads the labeling team."""

from typing import Annotated

import typer

from casemill.cli import guideline, queues
from casemill.cli.common import AsJson, connect, print_json, print_rows, say
from casemill.cli.options import GuidelineVersion, TaskId
from casemill.cli.queues import with_interval

labels = typer.Typer()
commands = typer.Typer(
    help="Manage the labeling team: its guideline, queues and test tasks (anchors).", no_args_is_help=True
)
labels.add_typer(guideline.labels)
for part in (guideline.commands, queues.commands):
    commands.add_typer(part)


@labels.command()
def agreement(guideline_version: GuidelineVersion = None, as_json: AsJson = False) -> None:
    """Show how well labelers agree: Cohen's, weighted and Fleiss' kappa, with 95% intervals."""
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


@commands.command()
def labelers(
    days: Annotated[int, typer.Option(help="How many days to look back.")] = 30,
    guideline_version: GuidelineVersion = None,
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
    """List the anchors (test tasks with a known answer), and how often labelers got them right."""
    with connect() as client:
        print_rows(
            client.team.anchors(),
            lambda row: row.model_dump(exclude={"task_id"}),
            as_json=as_json,
            empty="There are no anchors. `casemill team add-anchor ID` makes one of a task with an accepted label.",
        )


@commands.command()
def add_anchor(
    keys: Annotated[list[str], typer.Argument(metavar="ID...", help="Ids of tasks or samples.")],
    as_json: AsJson = False,
) -> None:
    """Make anchors of tasks with accepted labels. Labelers get them again, hidden among their other tasks."""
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
    key: TaskId,
    void: Annotated[
        bool, typer.Option("--void", help="Also stop counting its past answers, because it was unfair.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Stop giving an anchor to labelers."""
    with connect() as client:
        anchor = client.team.retire_anchor(key, void=void)
    if as_json:
        print_json([anchor])
    else:
        say(f"It is retired, and its answers {'no longer' if anchor.state == 'void' else 'still'} count.")
