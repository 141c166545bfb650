"""The commands for queues by filter."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, print_rows, say
from casemill.lib.formatting.counts import counted

if TYPE_CHECKING:
    from casemill_contracts.estimate import Estimate

commands = typer.Typer()


def with_interval(found: "Estimate | None", form: str) -> str | None:
    return f"{found.value:{form}} [{found.low:{form}}, {found.high:{form}}]" if found else None


@commands.command()
def queues(as_json: AsJson = False) -> None:
    """List the labeling queues, with their people, their backlog in hours and how many labels they need."""
    with connect() as client:
        found = list(client.team.queues())
    print_rows(
        found,
        lambda row: {
            "name": row.name,
            "tasks of": [*row.where, *[f"{row.risk} risk"] * (row.risk != "any")] or "no other queue",
            "people": [*row.people, *["everyone else"] * (row is found[-1])],
            "labels due": row.labels_due,
            "hours": with_interval(row.hours, ",.2f"),
            "interval wanted": f"{row.width * 100:g} points",
            "labels needed": row.labels_to_width,
            "drawn and unlabelled": row.unlabelled,
        },
        as_json=as_json,
        empty="",
    )
    for row in () if as_json else found:
        if row.unknown_people:
            say(f"{row.name} names {', '.join(row.unknown_people)}, with no token and no label in 30 days.")
        if row.unattended:
            say(f"Nobody works on {row.name}. Name someone: casemill team set-queue {row.name} --person NAME")
        if row.holds_up:
            say(
                f"{counted(row.holds_up, 'label')} will count in the pass rate once {row.name} has caught up."
            )


@commands.command()
def set_queue(
    name: Annotated[str, typer.Argument(help="The queue. The one named `rest` has all remaining tasks.")],
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COND", help="Which requests, such as language=zh. Repeatable; '' clears it."),
    ] = None,
    risk: Annotated[
        str | None, typer.Option(help="Which risk of task it takes: any, high or normal.")
    ] = None,
    person: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A labeler who works on it. Repeatable; '' clears the list."),
    ] = None,
    width: Annotated[
        float | None,
        typer.Option(
            min=1, max=50, help="The target width of its pass rate's interval, in points. A new queue has 10."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create or change a labeling queue. Whatever you do not give stays as it is."""
    from casemill_contracts.api.team import QueueEdit

    given = {
        "where": where and tuple(filter(None, where)),
        "risk": risk,
        "people": person and tuple(filter(None, person)),
        "width": width and width / 100,
    }
    with connect() as client:
        stored = next((each for each in client.team.queues() if each.name == name.strip()), None)
        fields = (
            stored.model_dump(include=set(QueueEdit.model_fields))
            if stored
            else {"name": name, "revision": 0}
        )
        changes = {field: value for field, value in given.items() if value is not None}
        saved = client.team.save_queue(QueueEdit.model_validate(fields | changes))
    if as_json:
        print_json([saved])
    else:
        say(f"Saved the queue {saved.name}. Its people: {', '.join(saved.people) or 'none by name'}.")


@commands.command()
def remove_queue(name: str) -> None:
    """Remove a queue. Its tasks and people go to their other queues, or to `rest`."""
    with connect() as client:
        client.team.remove_queue(name)
    say("The queue is removed.")
