"""The grid of signals by slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from casemill.traffic.drift.signals import GROUPS, SIGNALS, Signal
from casemill.traffic.drift.slices import dimension_of
from casemill.traffic.drift.tables.profiles import CellValue, Verdict
from casemill.traffic.drift.views.panels import signal_url
from casemill_contracts.api.drift import Alert
from casemill_contracts.dimensions import DIMENSIONS

MAX_COLUMNS = 20
_DIMENSIONS = ("", *DIMENSIONS)


@dataclass(frozen=True)
class Square:
    look: str
    """thin, calm, stirred, echo or moved."""
    text: str
    hint: str
    url: str


@dataclass(frozen=True)
class HeatMap:
    columns: list[tuple[str, list[str]]]
    """Each dimension, with its values."""
    groups: list[tuple[str, list[tuple[Signal, list[Square | None]]]]]
    dimensions: list[str]
    hidden: int
    """How many slices did not fit."""


def _order(slice_: str) -> tuple[int, str]:
    dimension = dimension_of(slice_)
    return _DIMENSIONS.index(dimension) if dimension in _DIMENSIONS else len(_DIMENSIONS), slice_


def _square(series: str, reading: CellValue, is_source: bool) -> Square:
    signal, url = SIGNALS[reading.signal], signal_url(series, reading.cell)
    name = f"{signal.named(reading.category)} in {reading.slice or 'all traffic'}"
    if not reading.verdict:
        return Square("thin", "", f"{name}: too little data", url)
    figures = f"{signal.show(reading.value)} where {signal.show(reading.expected)} was expected"
    if reading.verdict is Verdict.STEADY:
        return Square("stirred" if abs(reading.score) >= 3 else "calm", "", f"{name}: steady, {figures}", url)
    change = signal.change(reading.expected, reading.value).removesuffix(" pt")
    hint = f"{name}: {figures}, at {reading.window_start:%Y-%m-%d %H:%M} UTC"
    return Square("moved" if is_source else "echo", change, hint, url)


def _sources(last: Sequence[CellValue], alerts: Sequence[Alert]) -> set[tuple[str, str]]:
    """The squares that are moving now, without the echoes of a move that an alert has placed."""
    named = {(each.signal, each.slice or "") for alert in alerts for each in alert.also}
    named |= {(alert.signal, alert.slice or "") for alert in alerts}
    named -= {(alert.signal, "") for alert in alerts if alert.slice and alert.cause == "within"}
    placed = {signal for signal, _ in named}
    moving = {(each.signal, each.slice) for each in last if each.verdict is Verdict.MOVED}
    return named | {square for square in moving if square[0] not in placed}


def heat_map(
    series: str,
    recent: Sequence[CellValue],
    last: Sequence[CellValue],
    alerts: Sequence[Alert],
    only: str | None,
) -> HeatMap:
    """`recent` and `last` hold the most moved reading of each square, lately and in the last window."""
    moving = _sources(last, [alert for alert in alerts if alert.is_open and alert.series == series])
    squares = {(r.signal, r.slice): _square(series, r, (r.signal, r.slice) in moving) for r in recent}
    # Slices that moved are shown first, and then those with the most data.
    weights = {each.slice: 0 for each in recent} | {"": 10**9}
    for each in recent:
        weights[each.slice] += 1000 if each.verdict is Verdict.MOVED else each.verdict
    wanted = [name for name in weights if only is None or dimension_of(name) in ("", only)]
    shown = sorted(wanted, key=lambda name: (-weights[name], name))[: None if only else MAX_COLUMNS]
    shown.sort(key=_order)
    rows = [(signal, [squares.get((signal.name, name)) for name in shown]) for signal in SIGNALS.values()]
    groups = [(group, [row for row in rows if row[0].group == group and any(row[1])]) for group in GROUPS]
    return HeatMap(
        columns=[(key, [n.partition("=")[2] for n in names]) for key, names in groupby(shown, dimension_of)],
        groups=[(group, members) for group, members in groups if members],
        dimensions=list(dict.fromkeys(dimension_of(name) for name in sorted(weights, key=_order) if name)),
        hidden=len(wanted) - len(shown),
    )
