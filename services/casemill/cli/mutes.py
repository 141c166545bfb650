"""`casemill drift mute`, `mutes` and `unmute`."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, print_rows, say, tell
from casemill.cli.options import Reason
from casemill.lib.errors import BadInput

if TYPE_CHECKING:
    from casemill_contracts.api.drift import Mute

commands = typer.Typer()


def _scope(mute: "Mute") -> str:
    from casemill.traffic.drift.public import alert_text

    return alert_text.scope_text(mute.signal, mute.slices)


@commands.command()
def mute(
    period: Annotated[str, typer.Option("--for", help="How long, such as 30m, 4h or 7d; at most 30 days.")],
    why: Reason,
    alert_id: Annotated[
        str | None,
        typer.Argument(help="Mute this alert's signals and slices, instead of a --signal or --slice."),
    ] = None,
    signal: Annotated[str | None, typer.Option(help="Such as error or latency.")] = None,
    slices: Annotated[
        list[str] | None,
        typer.Option(
            "--slice", help="Such as tenant=acme. With several, only traffic that is in all of them."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Stop sending alerts about a signal, a slice or both for a while. They are still recorded."""
    from casemill.traffic.drift.public import alert_text, held_by
    from casemill_contracts.api.drift import AlertMute, NewMute

    if alert_id and (signal or slices):
        raise BadInput("Give an alert, or else --signal and --slice.")
    with connect() as client:
        if alert_id:
            made = client.drift.mute_alert(alert_id, AlertMute(period=period, why=why))
        else:
            made = [client.drift.mute(NewMute(signal=signal, slices=slices or (), period=period, why=why))]
        still_open = list(client.drift.alerts(only_open=True))
    for each in made:
        if each.unseen:
            tell(alert_text.unseen_text(each))
    if as_json:
        print_json(made)
        return
    for each in made:
        say(f"{each.mute_id}  {_scope(each)}: muted until {alert_text.moment(each.until)}.")
    # An alert that they cover only in part still pages, which whoever muted it needs to know.
    for alert in still_open:
        if any(held.is_under(each) for held in held_by(alert) for each in made):
            state = "is muted" if alert.muted else "is not muted, since the mute covers only part of it"
            say(f"{alert.alert_id}  {state}: {alert.summary}")


@commands.command()
def mutes(
    ended: Annotated[bool, typer.Option("--all", help="Also list those that are over.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the active mutes."""
    with connect() as client:
        print_rows(
            client.drift.mutes(ended=ended),
            lambda row: {
                "mute_id": row.mute_id,
                "muted": _scope(row),
                "until": row.ended_at or row.until,
                "by": row.by,
                "why": row.why,
                **({"ended_by": row.ended_by} if ended else {}),
            },
            as_json=as_json,
            empty="Nothing is muted.",
        )


@commands.command()
def unmute(
    mute_id: Annotated[str, typer.Argument(help="From `casemill drift mutes`.")], as_json: AsJson = False
) -> None:
    """End a mute now. An alert that is still open is then sent."""
    with connect() as client:
        ended = client.drift.end_mute(mute_id)
    if as_json:
        print_json([ended])
    else:
        say(f"{ended.mute_id} has ended: {_scope(ended)}.")
