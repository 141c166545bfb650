"""`casemill drift`."""

from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from casemill.cli.common import AsJson, Cell, connect, print_json, print_rows, say

if TYPE_CHECKING:
    from casemill.traffic.drift.public import Signal

commands = typer.Typer()
drift = typer.Typer()
commands.add_typer(drift, name="drift")

AlertId = Annotated[str, typer.Argument(help="From `casemill drift`.")]
Why = Annotated[str, typer.Option(help="The reason, which is kept with your name.")]
SeriesName = Annotated[str | None, typer.Option(help="From `casemill drift series`; by default the latest.")]


def _path(alert_id: str) -> str:
    return f"/v1/drift/alerts/{quote(alert_id, safe='')}"


def _signal(row: dict[str, Any]) -> "Signal":
    from casemill.traffic.drift.public import SIGNALS

    return SIGNALS[row["signal"]]


def _shown(row: dict[str, Any], *keys: str) -> str | None:
    """A value, or a range of two, in its signal's unit."""
    *lower, upper = (row[key] for key in keys)
    return (
        None if upper is None else " to ".join([*map(_signal(row).figure, lower), _signal(row).show(upper)])
    )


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
    with connect() as api:
        empty = (
            "No alerts. `casemill drift signals` shows what is watched, and where there is too little data."
        )
        if not as_json and not list(api.rows("/v1/drift/series")):
            empty = "Too little data: no window of dated traffic has closed yet."
        print_rows(
            api.rows("/v1/drift/alerts", only_open=only_open),
            ["alert_id", "began_at", "state", "summary"],
            as_json=as_json,
            empty=empty,
        )


@drift.command()
def show(alert_id: AlertId, as_json: AsJson = False) -> None:
    """Show an alert's evidence and its life."""
    with connect() as api:
        alert = api.get(_path(alert_id))
        drawn = list(api.rows("/v1/draws", source=alert["alert_id"]))
    if as_json:
        print_json([alert])
        return
    say(f"{alert['state'].upper()}  {alert['summary']}\n")
    facts = {
        "Began": alert["began_at"],
        "Where": " and ".join([alert["slice"] or "all traffic", *alert["overlaps"]]),
        "Before": _level(alert | alert["before"]),
        "After": _level(alert | alert["after"]),
        "Cause": "the mix of slices moved" if alert["cause"] == "mix" else "the slice itself moved",
        "New versions": ", ".join(alert["new_versions"]),
        "Shared words": ", ".join(alert["words"]),
        "Also moved": f"\n{'':<14}".join(map(_moved, alert["also"])),
        "Samples": f"casemill samples export --source {alert['alert_id']}" if drawn else "",
    }
    say("".join(f"{name:<14}{value}\n" for name, value in facts.items() if value))
    columns: dict[str, Cell] = {
        "when": lambda change: change["window_end"] or change["at"],
        "state": "state",
        "by": "by",
        "why": "why",
    }
    print_rows(alert["history"], columns, as_json=False, empty="")


def _level(level: dict[str, Any]) -> str:
    return (
        f"{_shown(level, 'value')} (95% interval {_shown(level, 'low', 'high')}; {level['count']:,} observed)"
    )


def _moved(moved: dict[str, Any]) -> str:
    name = _signal(moved).named(moved["category"])
    return f"{name} in {moved['slice'] or 'all traffic'}, from {_shown(moved, 'before', 'after')}"


def _decide(alert_id: str, action: str, why: str) -> None:
    with connect() as api:
        alert = api.post(f"{_path(alert_id)}/{action}", {"why": why})
    say(f"{alert['alert_id']} is {alert['state']}.")


@drift.command()
def ack(alert_id: AlertId, why: Why) -> None:
    """Say that someone is on an alert. It stays open, and stops paging."""
    _decide(alert_id, "acknowledge", why)


@drift.command()
def resolve(alert_id: AlertId, why: Why) -> None:
    """Close an alert whose cause is mended. If the signal stays moved, a new one opens."""
    _decide(alert_id, "resolve", why)


@drift.command()
def accept(alert_id: AlertId, why: Why) -> None:
    """Close an alert, and take what it found as the new normal."""
    _decide(alert_id, "accept", why)


@drift.command()
def signals(series: SeriesName = None, as_json: AsJson = False) -> None:
    """Show each signal and slice in the last window, beside its reference. What moved comes first."""
    columns: dict[str, Cell] = {
        "signal": lambda row: _signal(row).named(row["category"]),
        "slice": lambda row: row["slice"] or "all traffic",
        "value": lambda row: _shown(row, "value"),
        "band": lambda row: _shown(row, "low", "high"),
        "verdict": "verdict",
    }
    with connect() as api:
        rows = sorted(api.rows("/v1/drift/signals", series=series), key=lambda row: row["verdict"] != "moved")
    print_rows(rows, columns, as_json=as_json, empty="The last window had no traffic.")


@drift.command("series")
def list_series(as_json: AsJson = False) -> None:
    """List the runs of windows: live traffic, and imports."""
    with connect() as api:
        print_rows(
            api.rows("/v1/drift/series"),
            {name: name for name in ("series", "window_seconds", "windows", "closed_until")}
            | {"reference": lambda row: "{start} to {end}".format(**row["pin"]) if row["pin"] else "rolling"},
            as_json=as_json,
            empty="No window has closed yet.",
        )


@drift.command()
def pin(
    start: Annotated[str, typer.Argument(help="An ISO date or time, in UTC unless it has a zone.")],
    end: Annotated[str, typer.Argument(help="Likewise; not itself included.")],
    why: Why,
    series: SeriesName = None,
) -> None:
    """Judge later windows against a fixed range of time."""
    with connect() as api:
        pinned = api.post("/v1/drift/pin", {"series": series, "start": start, "end": end, "why": why})
    say("The reference of {series} is now {start} to {end}.".format(**pinned))


@drift.command()
def unpin(why: Why, series: SeriesName = None) -> None:
    """Let the reference roll again."""
    with connect() as api:
        pinned = api.post("/v1/drift/unpin", {"series": series, "why": why})
    say(f"The reference of {pinned['series']} rolls again.")
