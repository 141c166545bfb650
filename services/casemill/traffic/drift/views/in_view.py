"""The windows and alerts that fall in the time range and application that a page shows."""

from datetime import datetime

from casemill.platform.web.auth import Caller
from casemill.platform.web.scope import View
from casemill.traffic.drift.decisions import alerts_for
from casemill.traffic.drift.slices import value_of
from casemill.traffic.drift.tables.alerts import all_alerts
from casemill.traffic.drift.tables.series import Series
from casemill_contracts.api.drift import Alert

_MOST_WINDOWS = 750


def windows_in(series: Series, view: View, usual: int) -> tuple[datetime, datetime]:
    """The last windows that a range overlaps: the `usual` number of them if it has no start."""
    end = series.closed_until
    if view.until and view.until < end:
        end -= (end - view.until) // series.width * series.width
    count = -((view.since - end) // series.width) if view.since else usual
    return end - min(max(count, 0), _MOST_WINDOWS) * series.width, end


def alerts_in(caller: Caller, view: View) -> list[Alert]:
    """Those that overlap the range, but for those about another application. An open one goes on.

    An open live one is always listed, since a range is remembered from page to page.
    What needs someone now comes first.
    """
    found = (
        alert
        for alert in all_alerts(caller.context.store)
        if (not view.until or alert.began_at < view.until or (alert.is_open and alert.origin == "live"))
        and (not view.since or alert.is_open or alert.judged_until > view.since)
        and (not view.app or value_of("app", alert.slices) in (None, view.app))
    )
    return sorted(alerts_for(caller, found), key=_urgency)


def _urgency(alert: Alert) -> tuple[bool, ...]:
    if not alert.is_open:
        return (True,)
    return False, alert.muted, alert.origin != "live", alert.severity != "page", alert.state == "acknowledged"
