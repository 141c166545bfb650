"""`casemill requests queue`, `make-case` and `flag`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casemill.cli.common import AsJson, confirmed, connect, print_json, say, tell
from casemill.cli.options import App, Search, Session, Since, Until, User, Where, Yes
from casemill.lib.errors import BadInput, NotFound
from casemill.lib.formatting.counts import counted

if TYPE_CHECKING:
    from casemill_contracts.api.actions import Action

commands = typer.Typer()


def _add_command(action: "Action", name: str, done: str, help: str) -> None:
    @commands.command(name)
    def command(
        request_id: Annotated[
            str | None, typer.Argument(metavar="[ID]", help="A request, trace, span or response id.")
        ] = None,
        where: Where = None,
        search: Search = None,
        session: Session = None,
        user: User = None,
        app: App = None,
        since: Since = None,
        until: Until = None,
        yes: Yes = False,
        as_json: AsJson = False,
    ) -> None:
        where = [*(where or ()), *([f"id={request_id}"] if request_id else ())]
        chosen = {"search": search, "session": session, "user": user, "app": app, "since": since}
        if not (where or until or any(chosen.values())):
            raise BadInput(
                "Name a request, or select some with options such as --where, --session or --since."
            )
        ask = not yes and (action == "flag" or not request_id)
        _act(action, done, chosen | {"where": where, "until": until}, ask=ask, as_json=as_json)

    command.__doc__ = help


def _act(action: "Action", done: str, selection: dict[str, Any], *, ask: bool, as_json: bool) -> None:
    from casemill_contracts.api.actions import WHY_NOT, RequestAction

    with connect() as client:
        outcome = client.requests.act(RequestAction(action=action, selection=selection, dry_run=True))
        if not outcome.requests:
            raise NotFound("No request matches.")
        if due := sum(each.result == "done" for each in outcome.requests):
            more = f", and {outcome.others:,} more in their sessions," * bool(outcome.others)
            final = " It cannot be undone." * (action == "flag")
            if ask and not confirmed(f"{counted(due, 'request')}{more} will be {done}.{final} Go on?"):
                tell("Nothing was done. To go on without being asked, add --yes.")
                raise typer.Exit(2)
            keys = [each.trace_key for each in outcome.requests]
            outcome = client.requests.act(RequestAction(action=action, trace_keys=keys))
            client.settle()
    if as_json:
        print_json(outcome.requests)
        return
    words = {"done": done, "already": f"{done} already"} | {
        k: f"left out: {why}" for k, why in WHY_NOT.items()
    }
    for result, count in Counter(each.result for each in outcome.requests).items():
        say(f"{counted(count, 'request')} {words[result]}.")


_add_command(
    "queue", "queue", "queued", "Queue up to 500 requests for labeling. They do not count in the pass rate."
)
_add_command(
    "case", "make-case", "made a case", "Make cases of up to 500 requests. Each waits for a label or checks."
)
_add_command(
    "flag",
    "flag",
    "withdrawn",
    "Report personal data in up to 500 requests. Their sessions' text is hidden permanently.",
)
