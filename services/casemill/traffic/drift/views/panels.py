"""How drift's signals look, on its own pages and on the overview."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from markupsafe import Markup

from casemill.platform.db.store import Store
from casemill.platform.web.charts import IntervalRow, Mark, Point, Span, interval_plot, time_series
from casemill.platform.web.pages import link
from casemill.traffic.assembly.public import version_marks
from casemill.traffic.drift import alert_text
from casemill.traffic.drift.signals import SIGNALS, Cell
from casemill.traffic.drift.slices import value_of
from casemill.traffic.drift.tables.profiles import CellValue, Verdict, readings
from casemill.traffic.drift.tables.series import find_series
from casemill_contracts.api.drift import Alert, RelatedMove
from casemill_contracts.conditions import of_slice

RECENT_WINDOWS = 24
CHART_WINDOWS = 168


def duration(seconds: float) -> str:
    size, unit = next(
        each for each in ((3600, "hour"), (60, "minute"), (1, "second")) if seconds % each[0] == 0
    )
    return f"{seconds / size:g} {unit}{'s' * (seconds != size)}"


def selecting(origin: str, slice_: str | None, since: datetime, until: datetime | None) -> dict[str, Any]:
    """The parameters with which the list of requests, and Compare, show a slice."""
    where = [f"origin={origin}", *([of_slice(slice_)] if slice_ else [])]
    return {"since": since, "until": until, "where": where}


def signal_url(series: str, cell: Cell) -> str:
    return link(f"/drift/signals/{cell.signal}", series=series, category=cell.category, slice=cell.slice)


def cell_of(alert: Alert) -> Cell:
    """The number that an alert follows. A change of mix and a topic are measured in all traffic."""
    overall = alert.cause == "mix" or alert.signal == "topic"
    return Cell(alert.signal, alert.category, "" if overall else alert.slice or "")


@dataclass(frozen=True)
class Panel:
    cell: Cell
    title: str
    url: str
    last: CellValue
    chart: Markup

    @property
    def alarming(self) -> bool:
        return _stands_out(self.last)


def panels(
    series: str,
    cells: Sequence[Cell],
    values: Sequence[CellValue],
    alerts: Sequence[Alert],
    marks: Sequence[Mark],
    height: int = 130,
    *,
    leaving: bool = False,
) -> list[Panel]:
    """Each cell that has readings, over time on its reference band, with its incidents shaded.

    With `leaving`, a range that is dragged opens on the signal's own page.
    """
    made, by_cell = [], defaultdict(list)
    for reading in values:
        by_cell[reading.cell].append(reading)
    for cell in cells:
        if own := by_cell[cell]:
            signal = SIGNALS[cell.signal]
            title = signal.named(cell.category)
            chart = time_series(
                list(map(_point, own)),
                label=f"{title} in {cell.slice or 'all traffic'} over time, with its reference band",
                show=signal.figure,
                spans=[_span(a) for a in alerts if a.series == series and _concerns(a, cell)],
                marks=marks,
                height=height,
                selects=signal_url(series, cell) if leaving else "",
            )
            made.append(Panel(cell, title, signal_url(series, cell), own[-1], chart))
    return made


def alert_chart(store: Store, alert: Alert) -> list[Panel]:
    """The number that an alert follows, from before it began until after it was last judged."""
    if not (series := find_series(store, alert.series)):
        return []
    end = alert.judged_until + RECENT_WINDOWS * series.width
    start = max(alert.began_at - 2 * RECENT_WINDOWS * series.width, end - 3 * CHART_WINDOWS * series.width)
    cells = [cell_of(alert)]
    return panels(
        alert.series,
        cells,
        readings(store, alert.series, start, end, cells),
        [alert],
        version_marks(store, alert.apps[0] if len(alert.apps) == 1 else value_of("app", alert.slices)),
        230,
        leaving=True,
    )


def before_and_after(alert: Alert) -> Markup:
    rows = [
        IntervalRow(label, level.value, level.low, level.high, tone)
        for label, level, tone in (("Before", alert.before, "neutral"), ("After", alert.after, "bad"))
    ]
    label = "Before and after, with 95% intervals"
    return interval_plot(rows, label=label, show=SIGNALS[alert.signal].figure)


def _stands_out(reading: CellValue) -> bool:
    """A verdict is over several windows, and the last of them may be a quiet one."""
    return reading.verdict is Verdict.MOVED and not reading.low <= reading.value <= reading.high


def _point(reading: CellValue) -> Point:
    if not reading.verdict:
        return Point(reading.window_start, reading.value)
    tone = "bad" if _stands_out(reading) else ""
    return Point(reading.window_start, reading.value, reading.low, reading.high, tone)


def _concerns(alert: Alert, cell: Cell) -> bool:
    moved: list[Cell | RelatedMove] = [cell_of(alert), *alert.also]
    return any(each.signal == cell.signal and each.slice in (cell.slice, "", None) for each in moved)


def _span(alert: Alert) -> Span:
    return Span(
        alert.began_at,
        alert.last_seen_at or alert.judged_until,
        "bad" if alert.severity == "page" else "warn",
    )


DRIFT_VIEW: dict[str, Any] = {
    "signals": SIGNALS,
    "duration": duration,
    "signal_url": signal_url,
    "selecting": selecting,
    "Cell": Cell,
    "alert_text": alert_text,
}
"""What the templates that show drift are given."""
