"""`casemill tasks`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casemill.cli.common import AsJson, connect, print_json, print_rows, print_table, say
from casemill.cli.options import LeakKind, TaskId
from casemill.lib.errors import BadInput
from casemill.lib.formatting.counts import counted

if TYPE_CHECKING:
    from casemill_contracts.api.labels import Judgement

tasks = typer.Typer()


@tasks.command("list")
def list_tasks(
    state: Annotated[str | None, typer.Option(help="Only this state, such as review_required.")] = None,
    as_json: AsJson = False,
) -> None:
    """List labeling tasks, in the order in which labelers get them."""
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
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Ids of tasks or samples.")
    ] = None,
    all_stuck: Annotated[bool, typer.Option("--all", help="All tasks that nobody else can label.")] = False,
    as_json: AsJson = False,
) -> None:
    """Accept a task's only label, without waiting for a second."""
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


@tasks.command()
def show(key: TaskId, as_json: AsJson = False) -> None:
    """Show a task's labels and history."""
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
            "wrong_at": row.wrong_at,
            "stands": row.label_id == task.label_id,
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


def _decision(*, corrects: bool) -> Callable[..., None]:
    """`decide` and `correct` take the same options."""

    def command(
        key: TaskId,
        take: Annotated[
            str | None, typer.Option(help="Use this annotator's label as it is, or the label with this id.")
        ] = None,
        label: Annotated[str | None, typer.Option(help="pass or fail.")] = None,
        critical: Annotated[bool | None, typer.Option(help="Whether the failure is critical.")] = None,
        code: Annotated[list[str] | None, typer.Option(help="A failure code. Repeat it for more.")] = None,
        wrong_at: Annotated[
            int | None, typer.Option(help="The index, from 0, of the assistant's message that went wrong.")
        ] = None,
        corrected_answer: Annotated[str | None, typer.Option(help="What it should have said.")] = None,
        must_say: Annotated[list[str] | None, typer.Option(help="Add a required phrase.")] = None,
        must_not_say: Annotated[list[str] | None, typer.Option(help="Add a forbidden phrase.")] = None,
        must_call: Annotated[list[str] | None, typer.Option(help="Add a required tool.")] = None,
        must_not_call: Annotated[list[str] | None, typer.Option(help="Add a forbidden tool.")] = None,
        note: Annotated[str | None, typer.Option(help="A note that explains the label.")] = None,
        afresh: Annotated[
            bool, typer.Option("--afresh", help="Start from an empty label instead of the accepted one.")
        ] = False,
    ) -> None:
        from casemill_contracts.api.labels import label_named

        typed = {"label": label, "critical": critical, "codes": code, "wrong_at": wrong_at, "note": note}
        typed |= {"corrected_answer": corrected_answer}
        changes = {name: value for name, value in typed.items() if value is not None}
        added = {"required": _checks(must_say, must_call), "forbidden": _checks(must_not_say, must_not_call)}
        if not (take or changes or any(added.values())):
            raise BadInput("Give the final label: --take ANNOTATOR, or --label and the other options.")
        with connect() as client:
            task = client.tasks.get(key)
            start = label_named(task.labels, take or (task.label_id if corrects and not afresh else ""))
            if take and start is None:
                names = ", ".join(dict.fromkeys(each.annotator for each in task.labels)) or "nobody"
                raise BadInput(f"The task has no such label or annotator. It has labels by {names}.")
            whole = start.label_id if start and not (changes or any(added.values())) else None
            judgement = None if whole else _changed(start.judgement() if start else None, changes, added)
            if corrects:
                client.tasks.correct(key, judgement, take=whole, replaces=task.label_id)
            else:
                client.tasks.adjudicate(key, judgement, take=whole)
            client.settle()
        if start and judgement and start.corrected_answer and not judgement.corrected_answer:
            say("The corrected answer stays with the earlier label only.")
        say("Accepted. The earlier labels are kept.")

    return command


def _checks(phrases: list[str] | None, tools: list[str] | None) -> list[dict[str, str]]:
    said = [{"type": "phrase", "text": text} for text in phrases or ()]
    return said + [{"type": "tool_call", "name": name} for name in tools or ()]


def _changed(
    start: "Judgement | None", changes: dict[str, Any], added: dict[str, list[dict[str, str]]]
) -> "Judgement":
    """Another verdict keeps nothing of the first: its faults and checks spoke for that one."""
    from casemill_contracts.api.labels import Judgement
    from casemill_contracts.checks import Expectation

    kept = dict(start) if start and changes.get("label", start.label) == start.label else {}
    checks, new = dict(kept.get("checks") or Expectation()), dict(Expectation.model_validate(added))
    checks |= {
        side: (*checks[side], *(each for each in new[side] if each not in checks[side])) for side in added
    }
    return Judgement.model_validate(kept | changes | {"checks": Expectation(**checks)})


tasks.command("decide", help="Decide a disagreement, with one labeler's answer or your own.")(
    _decision(corrects=False)
)
tasks.command(
    "correct",
    help="Correct the accepted label. Unless pass or fail changes, whatever you do not give stays.",
)(_decision(corrects=True))


@tasks.command()
def reject(key: TaskId, reason: Annotated[str, typer.Option(help="Why it cannot be judged.")]) -> None:
    """Close a task that cannot be judged. Its labels no longer count."""
    from casemill_contracts.api.tasks import Rejection

    with connect() as client:
        client.tasks.reject(key, Rejection(reason=reason))
        client.settle()
    say("Rejected.")


@tasks.command()
def flag(
    key: TaskId,
    kind: LeakKind = "other",
) -> None:
    """Report personal data in a sample, which removes its whole session from every queue and export."""
    from casemill_contracts.api.leases import PrivacyFlag

    with connect() as client:
        others = client.tasks.flag(key, PrivacyFlag(kind=kind)).others
        client.settle()
    along = f", with {counted(len(others), 'other sample')} of its session" if others else ""
    say(f"Withdrawn{along}. To remove the text from the disk too, run `casemill erase`.")
