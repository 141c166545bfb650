"""The commands about one task."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casemill.cli.common import (
    AsJson,
    connect,
    counted,
    print_json,
    print_table,
    say,
)
from casemill.lib.errors import BadInput

if TYPE_CHECKING:
    from casemill_contracts.api.labels import Judgement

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
        key: Key,
        take: Annotated[
            str | None, typer.Option(help="Take this annotator's answer whole, or the label with this id.")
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
        note: Annotated[str | None, typer.Option(help="Why.")] = None,
        afresh: Annotated[
            bool, typer.Option("--afresh", help="Keep nothing of the label that stands.")
        ] = False,
    ) -> None:
        from casemill_contracts.api.labels import label_named

        typed = {"label": label, "critical": critical, "codes": code, "wrong_at": wrong_at, "note": note}
        typed |= {"corrected_answer": corrected_answer}
        changes = {name: value for name, value in typed.items() if value is not None}
        added = {"required": _checks(must_say, must_call), "forbidden": _checks(must_not_say, must_not_call)}
        if not (take or changes or any(added.values())):
            raise BadInput("Say what is to stand: --take ANNOTATOR, or --label and the other options.")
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
    help="Correct the label that stands. While the verdict is the same, what you do not name stays.",
)(_decision(corrects=True))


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
