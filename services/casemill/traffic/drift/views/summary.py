"""Drift at a glance, for the overview and the end of an import."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from casemill.platform.stage import Context
from casemill.platform.web.scope import View
from casemill.traffic.assembly.public import version_marks
from casemill.traffic.drift.imports import width_for
from casemill.traffic.drift.live.windows import live_series
from casemill.traffic.drift.signals import GROUPS, SIGNALS, Cell
from casemill.traffic.drift.tables.alerts import all_alerts
from casemill.traffic.drift.tables.fast import Watched, watched
from casemill.traffic.drift.tables.profiles import CellValue, most_moved, readings, volumes
from casemill.traffic.drift.tables.series import Series, latest_plan
from casemill.traffic.drift.views.in_view import windows_in
from casemill.traffic.drift.views.panels import CHART_WINDOWS, cell_of, duration, panels
from casemill_contracts.api.drift import Alert, FastWatch, ImportDrift

_PANELS = 6
_LISTED = 20
_STALLED = timedelta(minutes=10)
"""Twice the time between two writes of the fast path."""

_USUAL_PANELS = (
    *("volume", "error", "latency", "output_length", "output_length_chars", "tool_failure"),
    *("low_rating", "refusal", "input_length", "input_length_chars", "personal_data"),
)


def at_a_glance(context: Context, series: Series, alerts: Sequence[Alert], view: View) -> dict[str, Any]:
    """The charts follow the view. What is being judged is always told of the latest window."""
    store, span = context.store, windows_in(series, view, CHART_WINDOWS)
    usual = [Cell(name, "", f"app={view.app}" if view.app else "") for name in _USUAL_PANELS]
    last = most_moved(store, series.series, series.closed_until - series.width, series.closed_until)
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


def fast_watch(context: Context) -> FastWatch | None:
    name = live_series(context).series
    if not (found := watched(context.store, name)) and (plan := latest_plan(context.store)):
        name, found = plan.series, watched(context.store, plan.series)
    if not found:
        return None
    is_live = name == live_series(context).series
    counts = f"{found.signals} signal{'s' * (found.signals != 1)}"
    if is_live and context.now() - found.judged_until > _STALLED:
        summary = f"Traffic has not been checked for large changes since {found.judged_until:%F %R} UTC."
        found = Watched(judged_until=found.judged_until)
    elif not found.signals:
        summary = "There have been too few sessions to know what is normal."
    else:
        summary = f"The fast path {'watches' if is_live else 'checked'} {counts} for large changes."
    return FastWatch(series=name, summary=summary, **dict(found))


def last_import(context: Context) -> ImportDrift | None:
    store, usual = context.store, context.settings.drift.window.total_seconds()
    if not (plan := latest_plan(store)):
        return None
    windows, width = volumes(store, plan.series, plan.start, plan.end), timedelta(seconds=plan.window_seconds)
    first, last = min(windows, default=plan.end), max(windows, default=plan.end) + width
    alerts = [a for a in all_alerts(store) if a.series == plan.series and first <= a.window_start <= last]
    if not plan.series:
        summary = "too little data: the rows have no timestamps"
    else:
        summary = f"{len(windows):,} window{'s' * (len(windows) != 1)} of {duration(plan.window_seconds)}"
        if width < context.settings.drift.window:
            is_short = width_for(last - first, context.settings.drift.window) < context.settings.drift.window
            why = f"too short a time for windows of {duration(usual)}"
            summary += f" ({why if is_short else 'as in the import that it continues'})"
        if alerts:
            summary += f"; {len(alerts)} alert{'s' * (len(alerts) > 1)}, see `casemill drift`"
        elif any(reading.verdict for reading in most_moved(store, plan.series, plan.start, plan.end)):
            summary += "; no alerts"
        elif (fast := watched(store, plan.series)) and fast.signals:
            summary += "; no large change, and too little data to detect subtle ones"
        else:
            summary += "; too little data to detect drift"
        if plan.undated:
            summary += f"; {plan.undated:,} rows without a timestamp were left out"
    alerts.sort(key=lambda each: (each.severity != "page", each.began_at))
    found = tuple(map(_would_have, alerts[:_LISTED]))
    return ImportDrift(**dict(plan), windows=len(windows), alerts=len(alerts), summary=summary, found=found)


def _would_have(alert: Alert) -> str:
    reached = {str(change.state): change.window_end for change in alert.history if change.window_end}
    steps = [f"began {alert.began_at:%F %T} UTC"]
    events = (
        (alert.severity, "would have paged" if alert.severity == "page" else "would have warned"),
        ("headline", "got this headline"),
        ("resolved", "resolved"),
    )
    timed = [(reached[state], words) for state, words in events if state in reached]
    for at, words in sorted(timed, key=lambda each: each[0]):
        steps.append(f"{words} at {at:{'%T' if at.date() == alert.began_at.date() else '%F %T'}}")
    return f"{alert.summary}: {', '.join(steps)}"
