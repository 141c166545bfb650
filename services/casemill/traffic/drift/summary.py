"""Drift at a glance, for the overview."""

from collections.abc import Sequence
from typing import Any

from casemill.platform.stage import Context
from casemill.platform.web.scope import View
from casemill.traffic.assembly.public import version_marks
from casemill.traffic.drift.panels import CHART_WINDOWS, cell_of, last_windows, panels, windows_in
from casemill.traffic.drift.signals import GROUPS, SIGNALS, Cell
from casemill.traffic.drift.tables.profiles import CellValue, most_moved, readings
from casemill.traffic.drift.tables.series import Series
from casemill_contracts.api.drift import Alert

_PANELS = 6


_USUAL_PANELS = (
    *("volume", "error", "latency", "output_length", "output_length_chars", "tool_failure"),
    *("low_rating", "refusal", "input_length", "input_length_chars", "personal_data"),
)


def at_a_glance(context: Context, series: Series, alerts: Sequence[Alert], view: View) -> dict[str, Any]:
    """The charts follow the view. What is being judged is always told of the latest window."""
    store, span = context.store, windows_in(series, view, CHART_WINDOWS)
    usual = [Cell(name, "", f"app={view.app}" if view.app else "") for name in _USUAL_PANELS]
    last = most_moved(store, series.series, *last_windows(series, 1))
    moving = [cell_of(alert) for alert in alerts if alert.is_open and alert.series == series.series]
    cells = list(dict.fromkeys([*moving[:_PANELS], *usual]))
    found = readings(store, series.series, *span, cells)
    reported = {each.cell for each in found if each.value}
    cells = [cell for cell in cells if cell in reported]
    due = series.closed_until + 2 * series.width + context.settings.grace
    return {
        "panels": panels(series.series, cells[:_PANELS], found, alerts, version_marks(store, view.app)),
        "groups": _groups(last, [alert for alert in alerts if alert.is_open]),
        "volume_judged": any(each.verdict for each in last if each.signal == "volume"),
        "signals": len({reading.signal for reading in last if reading.verdict}),
        "slices": len({reading.slice for reading in last if reading.verdict and reading.slice}),
        "stale": series.origin == "live" and context.now() > due,
    }


def _groups(last: Sequence[CellValue], alerts: Sequence[Alert]) -> dict[str, str]:
    """A tone for each group of signals that this traffic reports."""
    tones = {SIGNALS[each.signal].group: "neutral" for each in last}
    tones |= {SIGNALS[each.signal].group: "good" for each in last if each.verdict}
    tones |= {SIGNALS[each.signal].group: "warn" for alert in alerts for each in alert.also}
    for severity, tone in (("warn", "warn"), ("page", "bad")):
        tones |= {SIGNALS[alert.signal].group: tone for alert in alerts if alert.severity == severity}
    return {group: tones[group] for group in GROUPS if group in tones}
