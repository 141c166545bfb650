"""`casemill drift`."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli import mutes
from casemill.cli.common import AsJson, connect, iso, print_json, print_rows, print_table, say, tell
from casemill.cli.options import AlertId, Reason

if TYPE_CHECKING:
    from casemill.traffic.drift.public import Signal
    from casemill_contracts.api.drift import Alert, AlertAction, Pin, RelatedMove, SignalLevel

commands = typer.Typer()
drift = typer.Typer()
commands.add_typer(drift, name="drift")
drift.add_typer(mutes.commands)

SeriesName = Annotated[
    str | None, typer.Option(help="From `casemill drift series`. By default, live traffic if there is any.")
]


def _range(pin: "Pin") -> str:
    return f"{iso(pin.start)} to {iso(pin.end)}"


def _signal(name: str) -> "Signal":
    from casemill.traffic.drift.public import SIGNALS

    return SIGNALS[name]


def _shown(name: str, *values: float | None) -> str | None:
    """A value, or a range of two, in its signal's unit."""
    known, signal = [value for value in values if value is not None], _signal(name)
    return " to ".join([*map(signal.figure, known[:-1]), signal.show(known[-1])]) if known else None


@drift.callback(invoke_without_command=True)
def alerts(
    context: typer.Context,
    only_open: Annotated[
        bool, typer.Option("--open", help="Leave out resolved and accepted alerts.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List drift alerts, one for each incident."""
    if context.invoked_subcommand:
        return
    with connect() as client:
        empty = (
            "No alerts. `casemill drift signals` shows what is watched, and where there is too little data."
        )
        if not as_json and not list(client.drift.series()):
            fast = client.drift.fast_watch()
            empty = "Too little data: no window of dated traffic has closed yet."
            if fast and fast.signals:
                empty = (
                    f"No alerts. {fast.summary} Smaller changes can be found once six windows have closed."
                )
        if not as_json:
            empty = "\n".join([empty, *(each.note for each in client.drift.sources() if each.note)])
        print_rows(
            client.drift.alerts(only_open=only_open),
            lambda row: {
                "alert_id": row.alert_id,
                "began_at": row.began_at,
                "state": _state(row),
                "summary": row.summary,
            },
            as_json=as_json,
            empty=empty,
        )


@drift.command()
def show(alert_id: AlertId, as_json: AsJson = False) -> None:
    """Show an alert's evidence and history."""
    from casemill.traffic.drift.public import alert_text

    with connect() as client:
        alert = client.drift.alert(alert_id)
    if as_json:
        print_json([alert])
        return
    say(f"{_state(alert).upper()}  {alert.summary}")
    say(f"{alert_text.progress_text(alert)} {alert_text.beginning_text(alert)}\n")
    found, next_line = alert.filter, f"\n{'':<14}"
    facts = {
        "Muted until": f"{iso(alert.muted_until)} ({', '.join(alert.mute_ids)})" if alert.muted else "",
        "Where": f"{alert_text.place_text(alert.slices)}{next_line}{alert_text.hashed_text(alert)}".rstrip(),
        "Applications": ", ".join(alert.apps),
        "Affected": alert_text.affected_text(alert),
        "Rose": next_line.join(map(alert_text.rise_text, alert.rose)),
        "Before": _level(alert.signal, alert.before),
        "After": _level(alert.signal, alert.after),
        "Cause": "mostly a change in its share of the traffic" * (alert.cause == "mix"),
        "New versions": ", ".join(alert.new_versions),
        "Shared words": ", ".join(alert.words),
        "Also moved": next_line.join(map(_moved, alert.also)),
        "Found by": f"the {alert.found_by} path",
        "Requests": found and _command("list", found.listing(with_before=alert.lacks_requests)),
        "Compare": found and _command("summary", found.comparison()),
        "Examples": f"casemill drift examples {alert.alert_id}" * (not alert.lacks_requests),
    }
    say("".join(f"{name:<14}{value}\n" for name, value in facts.items() if value))
    print_table(
        (
            {
                "when": change.window_end or change.at,
                "state": change.state,
                "by": change.by,
                "why": change.why,
            }
            for change in alert.history
        ),
        most=len(alert.history),
    )


def _state(alert: "Alert") -> str:
    return alert.state + ", muted" * alert.muted


def _command(name: str, options: Mapping[str, str | list[str]]) -> str:
    words = ["casemill", "requests", name]
    for option, given in options.items():
        for value in [given] if isinstance(given, str) else given:
            words += f"--{option}", value
    return shlex.join(words)


@drift.command()
def examples(alert_id: AlertId, as_json: AsJson = False) -> None:
    """List example requests for an alert, with their first words if you may read text."""
    with connect() as client:
        print_rows(
            client.drift.examples(alert_id),
            lambda row: row.model_dump(include={"request_id", "started_at", "model", "shows", "opening"}),
            as_json=as_json,
            empty="No stored request shows this change.",
        )


def _level(signal: str, level: "SignalLevel") -> str:
    interval = _shown(signal, level.low, level.high)
    observed = f"; {level.count:,} observed" * (_signal(signal).kind != "count")
    return f"{_shown(signal, level.value)} (95% interval {interval}{observed})"


def _moved(moved: "RelatedMove") -> str:
    name = _signal(moved.signal).named(moved.category)
    place = (
        " and ".join([moved.slice or "all traffic", *moved.overlaps])
        + " (only through this slice)" * moved.echo
    )
    return f"{name} in {place}, from {_shown(moved.signal, moved.before, moved.after)}"


def _decide(alert_id: str, action: "AlertAction", why: str, as_json: bool) -> None:
    from casemill_contracts.api.drift import AlertDecision

    with connect() as client:
        alert = client.drift.decide(alert_id, action, AlertDecision(why=why))
    if as_json:
        print_json([alert])
    elif action == "note":
        say(f"The note is in the history of {alert.alert_id}.")
    else:
        say(f"{alert.alert_id} is {alert.state}.")


@drift.command()
def note(
    alert_id: AlertId,
    text: Annotated[str, typer.Argument(help="The note. It is redacted, and stored with your name.")],
    as_json: AsJson = False,
) -> None:
    """Add a note to an alert, open or not. Its state stays as it is."""
    _decide(alert_id, "note", text, as_json)


@drift.command()
def ack(alert_id: AlertId, why: Reason, as_json: AsJson = False) -> None:
    """Acknowledge an alert. It stays open, and stops paging."""
    _decide(alert_id, "acknowledge", why, as_json)


@drift.command()
def resolve(alert_id: AlertId, why: Reason, as_json: AsJson = False) -> None:
    """Close an alert whose cause is fixed. If later traffic still shows the change, a new one opens."""
    _decide(alert_id, "resolve", why, as_json)


@drift.command()
def accept(alert_id: AlertId, why: Reason, as_json: AsJson = False) -> None:
    """Close an alert, and take what it found as the new normal."""
    _decide(alert_id, "accept", why, as_json)


@drift.command()
def signals(series: SeriesName = None, as_json: AsJson = False) -> None:
    """Show each signal and slice in the last window, beside its usual range. Those that changed come first."""
    with connect() as client:
        rows = sorted(client.drift.signals(series), key=lambda row: row.verdict != "moved")
        if rows and not series and (first := next(iter(client.drift.series()))).origin != "live":
            tell(f"This is imported traffic ({first.series}). No window of live traffic has closed.")
    print_rows(
        rows,
        lambda row: {
            "signal": _signal(row.signal).named(row.category),
            "slice": row.slice or "all traffic",
            "value": _shown(row.signal, row.value),
            "band": _shown(row.signal, row.low, row.high),
            "verdict": row.verdict,
        },
        as_json=as_json,
        empty="The last window had no traffic.",
    )


@drift.command()
def sources(as_json: AsJson = False) -> None:
    """List the applications that send live traffic, and whether each is silent, late or has a wrong clock."""
    with connect() as client:
        print_rows(
            client.drift.sources(),
            lambda row: row.model_dump(),
            as_json=as_json,
            empty="No live traffic has arrived.",
        )


@drift.command("series")
def list_series(as_json: AsJson = False) -> None:
    """List the series in which drift is tracked: live traffic, and imports."""
    with connect() as client:
        print_rows(
            client.drift.series(),
            lambda row: {
                "series": row.series,
                "window_seconds": row.window_seconds,
                "windows": row.windows,
                "closed_until": row.closed_until,
                "reference": _range(row.pin) if row.pin else "rolling",
            },
            as_json=as_json,
            empty="No window has closed yet.",
        )


@drift.command()
def pin(
    start: Annotated[str, typer.Argument(help="An ISO date or time, in UTC unless it has a zone.")],
    end: Annotated[str, typer.Argument(help="The end of the range, which is not included.")],
    why: Reason,
    series: SeriesName = None,
) -> None:
    """Compare later traffic with a fixed time range, instead of with the recent past."""
    from casemill_contracts.api.drift import NewPin

    with connect() as client:
        pinned = client.drift.pin(NewPin(series=series, start=start, end=end, why=why))
    say(f"The reference of {pinned.series} is now {_range(pinned)}.")


@drift.command()
def unpin(why: Reason, series: SeriesName = None) -> None:
    """Compare traffic with the recent past again."""
    from casemill_contracts.api.drift import Unpin

    with connect() as client:
        pinned = client.drift.unpin(Unpin(series=series, why=why))
    say(f"The reference of {pinned.series} rolls again.")
