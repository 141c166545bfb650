"""The first page: is anything wrong?"""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request, Response

from casemill.errors import Forbidden
from casemill.step import Context
from casemill.store import reports, tasks
from casemill.store.access import Role
from casemill.store.alerts import Alert, all_alerts
from casemill.store.drift.profiles import Reading, most_moved, readings, volumes
from casemill.store.drift.series import Series, all_series
from casemill.store.drift.signals import GROUPS, SIGNALS, Cell
from casemill.store.drift.traffic import count_requests
from casemill.store.quality import QualityQuery, quality
from casemill.web.auth import READERS, Anyone, tenant_aware
from casemill.web.pages import page, see_other
from casemill.web.signals import CHART_WINDOWS, RECENT_WINDOWS, VIEW, cell_of, last_windows, panels

router = APIRouter(include_in_schema=False)

_PANELS = 6
_USUAL_PANELS = (
    *("volume", "error", "latency", "output_length", "output_length_chars", "tool_failure"),
    *("low_rating", "refusal", "input_length", "input_length_chars", "personal_data"),
)
_LISTED_ALERTS = 50


@router.get("/")
@tenant_aware
def overview(request: Request, caller: Anyone) -> Response:
    if caller.role is Role.LABELER:
        return see_other("/labeling")
    if not caller.may(*READERS):
        raise Forbidden("An ingest token can only send traffic. Sign in with another.")
    if caller.context.tenants:
        return see_other("/traffic")
    context, store = caller.context, caller.context.store
    alerts, series = all_alerts(store, _LISTED_ALERTS), next(iter(all_series(store)), None)
    recent = _recent_requests(context, series) if series else 0
    # Counting all requests reads them all, so it is left for when no window has any.
    if not (requests := recent or count_requests(store)):
        return page(request, "console/welcome.html", address=str(request.base_url).rstrip("/"))
    return page(
        request,
        "console/overview.html",
        requests=requests,
        counted=f"in the last {RECENT_WINDOWS} windows" if recent else "in all",
        open_alerts=[alert for alert in alerts if alert.is_open],
        past_alerts=[alert for alert in alerts if not alert.is_open][:3],
        series=series,
        drift=_drift(context, series, alerts) if series else None,
        quality=next(iter(quality(store, QualityQuery(days=30, by=()))), None),
        tasks=tasks.counts(store, context.now()),
        report=next(iter(reports.newest(store, limit=1)), None),
        **VIEW,
    )


def _recent_requests(context: Context, series: Series) -> int:
    return sum(volumes(context.store, series.series, *last_windows(series, RECENT_WINDOWS)).values())


def _drift(context: Context, series: Series, alerts: Sequence[Alert]) -> dict[str, Any]:
    store, span = context.store, last_windows(series, CHART_WINDOWS)
    last = most_moved(store, series.series, *last_windows(series, 1))
    moving = [cell_of(alert) for alert in alerts if alert.is_open and alert.series == series.series]
    cells = list(dict.fromkeys([*moving[:_PANELS], *map(Cell, _USUAL_PANELS)]))
    found = readings(store, series.series, *span, cells)
    reported = {each.cell for each in found if each.value}
    cells = [cell for cell in cells if cell in reported]
    due = series.closed_until + 2 * series.width + context.settings.grace
    return {
        "panels": panels(series.series, cells[:_PANELS], found, alerts),
        "groups": _groups(last, [alert for alert in alerts if alert.is_open]),
        "signals": len({reading.signal for reading in last if reading.verdict}),
        "slices": len({reading.slice for reading in last if reading.verdict and reading.slice}),
        "stale": series.origin == "live" and context.now() > due,
    }


def _groups(last: Sequence[Reading], alerts: Sequence[Alert]) -> dict[str, str]:
    """A tone for each group of signals that this traffic reports."""
    tones = {SIGNALS[each.signal].group: "neutral" for each in last}
    tones |= {SIGNALS[each.signal].group: "good" for each in last if each.verdict}
    tones |= {SIGNALS[each.signal].group: "warn" for alert in alerts for each in alert.also}
    for severity, tone in (("warn", "warn"), ("page", "bad")):
        tones |= {SIGNALS[alert.signal].group: tone for alert in alerts if alert.severity == severity}
    return {group: tones[group] for group in GROUPS if group in tones}
