"""`casemill leaks`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, confirmed, connect, print_json, print_rows, say, tell
from casemill.cli.options import LeakKind, Since, Until, WhichApp, Yes
from casemill.lib.errors import BadInput, CasemillError, Forbidden
from casemill.lib.formatting.counts import counted
from casemill.lib.formatting.shares import percent

if TYPE_CHECKING:
    from casemill_contracts.api.leaks import LeakAction, ListedLeak, ShownLeak

commands = typer.Typer()
leaks = typer.Typer(
    no_args_is_help=True, help="Flag words that redaction missed, and remove them everywhere."
)
commands.add_typer(leaks, name="leaks")

LeakId = Annotated[str, typer.Argument(metavar="LEAK_ID")]

_STATES = {
    "flagged": "They are withheld until `casemill leaks confirm {0}` or `casemill leaks reject {0}`.",
    "confirmed": "They are being removed.",
    "removed": "The words are off the disk, and are removed from later traffic. The samples are back in the queue.\n"
    "Earlier exports and backups are out of reach.",
    "rejected": "The flag is rejected. No text was changed, and nothing is hidden any more.",
    "stopped": "The rule is stopped: the words are no longer removed from new traffic. Stored text stays as it is.",
}


@leaks.command()
def flag(
    id_: Annotated[str, typer.Argument(metavar="ID", help="The sample or request in which the words are.")],
    words: Annotated[
        list[str] | None,
        typer.Option(
            help="A word or phrase; repeat it for more. Without it, each line of standard input is one."
        ),
    ] = None,
    kind: LeakKind = "other",
    app: WhichApp = None,
    as_json: AsJson = False,
) -> None:
    """Flag words that redaction missed. Text that contains them is hidden until a curator decides."""
    from casemill_contracts.api.leaks import NewLeak

    if not words and sys.stdin.isatty():
        tell("Type the words, a phrase on each line. End with Ctrl+D.")
    given = words or sys.stdin.read(100_000)
    with connect() as client:
        leak_id = client.leaks.flag(NewLeak(id=id_, words=given, kind=kind, app=app)).leak_id
        try:
            client.settle()
            leak = next(each for each in client.leaks.list() if each.leak_id == leak_id)
        except Forbidden:  # a token that is limited to tenants is not told how far the words reach
            say(json.dumps({"leak_id": leak_id}) if as_json else f"{leak_id} awaits a curator.")
            return
    _print(leak, as_json)


@leaks.command("list")
def list_leaks(as_json: AsJson = False) -> None:
    """List the flags. Those that wait for a decision come first."""
    shown = ("leak_id", "state", "kind", "requests", "samples", "flagged_by", "flagged_at")
    with connect(only="leaks") as client:
        print_rows(
            client.leaks.list(),
            lambda leak: {name: getattr(leak, name) for name in shown},
            as_json=as_json,
            empty="No words have been flagged.",
        )


@leaks.command()
def show(leak_id: LeakId, as_json: AsJson = False) -> None:
    """Show a flag's words in their request, and how many requests hold them."""
    with connect() as client:
        leak = client.leaks.get(leak_id)
    _print(leak, as_json)
    if not as_json and leak.excerpts:
        say(_excerpts(leak))


@leaks.command()
def confirm(
    leak_id: LeakId,
    yes: Yes = False,
    anyway: Annotated[bool, typer.Option("--anyway", help="Confirm even if the words are common.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove a flag's words from all stored text and from later traffic, and return its samples to the queue."""
    _decide(leak_id, "confirm", as_json, ask=not yes, anyway=anyway)


@leaks.command()
def reject(leak_id: LeakId, as_json: AsJson = False) -> None:
    """Reject a flag. The text that it hid is shown again, unchanged."""
    _decide(leak_id, "reject", as_json)


@leaks.command()
def stop(leak_id: LeakId, as_json: AsJson = False) -> None:
    """Stop removing a confirmed flag's words from later traffic."""
    _decide(leak_id, "stop", as_json)


@leaks.command()
def rate(since: Since = None, until: Until = None, as_json: AsJson = False) -> None:
    """Estimate the share of requests with a leak, from the flags on random samples."""
    from casemill_contracts.api.leaks import LeakPeriod

    with connect() as client:
        found = client.leaks.rate(LeakPeriod(since=since, until=until))
    if as_json:
        print_json([found])
    elif not found.read:
        say("Nobody has labelled or flagged a random sample of this period, so there is no estimate.")
    else:
        say(
            f"Requests with a leak: {percent(found.estimate)} (95% interval {percent(found.low)} to "
            f"{percent(found.high)}), of {found.requests:,}.\n"
            f"People read {counted(found.read, 'random sample')}, and {found.leaks:,} had one. "
            f"Undecided flags among those: {found.undecided:,}. Passed over or withheld: {found.gaps:,}."
        )


def _decide(
    leak_id: str, action: "LeakAction", as_json: bool, *, ask: bool = False, anyway: bool = False
) -> None:
    from casemill_contracts.api.leaks import LeakDecision

    with connect() as client:
        if action == "confirm":
            client.settle()
        if ask and (leak := client.leaks.get(leak_id)).state == "flagged":
            tell(f"{_reach(leak)}\n{_excerpts(leak)}")
            if not confirmed("Remove them for good?"):
                raise BadInput("Nothing was removed. Answer y, or pass --yes.")
        client.leaks.decide(leak_id, LeakDecision(action=action, anyway=anyway))
        client.settle()
        leak = client.leaks.get(leak_id)
    if leak.state == "confirmed":
        raise CasemillError(
            "The removal failed, and the requests stay withheld. `casemill dead-letters list` says why. "
            "Fix the cause, and confirm again."
        )
    _print(leak, as_json)


def _reach(leak: "ListedLeak") -> str:
    among = "so far" if leak.searched is None else f"of {leak.searched:,} with text"
    requests, samples = counted(leak.requests, "request"), counted(leak.samples, "sample")
    cases = f" and {counted(leak.written_cases, 'written case')}" * bool(leak.written_cases)
    return f"{leak.leak_id}: found in {requests} {among}, and in {samples}{cases}."


def _excerpts(leak: "ShownLeak") -> str:
    return "\n".join("  " + " ".join(f"{e.before}[[{e.words}]]{e.after}".split()) for e in leak.excerpts)


def _print(leak: "ListedLeak", as_json: bool) -> None:
    if as_json:
        print_json([leak])
    else:
        say(f"{_reach(leak)}\n{_STATES[leak.state].format(leak.leak_id)}")
