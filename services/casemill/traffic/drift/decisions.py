"""What people decide about alerts and references. The step reads these logs before it closes a window."""

import threading
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import get_args

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.db.store import Store
from casemill.platform.db.times import EPOCH
from casemill.platform.stage import Context, Outcome
from casemill.platform.web.auth import Caller
from casemill.traffic.drift.lookback import REFERENCE_WINDOWS
from casemill.traffic.drift.muted import with_mutes
from casemill.traffic.drift.reference import MIN_WINDOWS
from casemill.traffic.drift.tables.alerts import AlertChangeRow, find_alert
from casemill.traffic.drift.tables.profiles import volumes
from casemill.traffic.drift.tables.series import PinRow, Series, all_series, latest_pin
from casemill.traffic.redaction.public import typed_reason
from casemill_contracts.api.drift import (
    Alert,
    AlertAction,
    AlertChange,
    AlertDecision,
    AlertState,
    HistoryKind,
)

RETRY = timedelta(minutes=5)
"""The same note or mute again within this time is a retry."""
_RECENTLY = timedelta(minutes=5)
_STATES: dict[AlertAction, HistoryKind] = {
    "note": "note",
    "acknowledge": "acknowledged",
    "resolve": "resolved",
    "accept": "accepted",
}


def alert_named(store: Store, alert_id: str) -> Alert:
    if alert := find_alert(store, alert_id):
        return alert
    raise NotFound("No alert has that id. `casemill drift` lists them.")


def alerts_for(caller: Caller, alerts: Iterable[Alert]) -> list[Alert]:
    """With their mutes. People decide on an alert with its examples in view, so a reason may quote text."""

    def shown(change: AlertChange) -> AlertChange:
        return (
            change
            if change.window_end
            else change.model_copy(update={"why": typed_reason(caller, change.why)})
        )

    return [
        alert.model_copy(
            update={"history": tuple(map(shown, alert.history)), "goes_on": _goes_on(caller.context, alert)}
        )
        for alert in with_mutes(caller.context, alerts)
    ]


def _goes_on(context: Context, alert: Alert) -> bool:
    """The hourly path sees a move once a window, at the window's end. The fast one sees it every few seconds."""
    last_seen, window = alert.last_seen_at or alert.judged_until, context.settings.drift.window
    is_hourly = last_seen.timestamp() % window.total_seconds() == 0
    lag = _RECENTLY + (window + context.settings.grace) * is_hourly
    return alert.is_open and alert.origin == "live" and context.now() - last_seen < lag


def alert_for(caller: Caller, alert_id: str) -> Alert:
    return alerts_for(caller, [alert_named(caller.context.store, alert_id)])[0]


def pin_for(caller: Caller, series: str) -> PinRow | None:
    """None while the reference rolls."""
    pinned = latest_pin(caller.context.store, series)
    if not (pinned and pinned.range):
        return None
    return pinned.model_copy(update={"why": typed_reason(caller, pinned.why)})


def series_named(store: Store, name: str | None) -> Series:
    """Without a name, the live one, or else the import that was judged last."""
    known = all_series(store)
    if series := next((each for each in known if name in (None, each.series)), None):
        return series
    if known:
        raise NotFound(f"No series has that name. Choose one of: {', '.join(each.series for each in known)}.")
    raise NotFound("No window has closed yet. Send traffic to `casemill serve`, or use `casemill run FILE`.")


def reason_of(context: Context, typed: str) -> str:
    if not typed.strip():
        raise BadInput("Say why, for whoever reads this later.")
    return context.redactor.text(typed.strip())


def deciding(context: Context) -> threading.Lock:
    return threading.Lock()


def decide(caller: Caller, alert_id: str, action: AlertAction, decision: AlertDecision) -> Alert:
    context, state = caller.context, _STATES[action]
    why = reason_of(context, decision.why)
    with context.shared(deciding):
        alert, now = alert_named(context.store, alert_id), context.now()
        change = AlertChangeRow(
            alert_id=alert_id,
            state=state,
            severity=alert.severity,
            by=caller.name,
            why=why,
            at=now,
            entry=(now - EPOCH) // timedelta(microseconds=1),
        )
        if not _is_retry(alert, change, decision.seen):
            if state != "note":
                _check(alert, state, decision.seen)
            caller.audit(f"alert.{action}", [alert_id])
            context.pipeline.commit(f"drift.{action}", Outcome(rows=[change]))
    return alert_for(caller, alert_id)


def _is_retry(alert: Alert, change: AlertChange, seen: int | None) -> bool:
    """The same note may be meant again later, by someone who has seen the first."""
    same = [
        each
        for each in alert.history
        if (each.by, each.state, each.why) == (change.by, change.state, change.why)
    ]
    if change.state != "note":
        return any(each.severity == change.severity for each in same)
    if seen is not None:
        return any(each in same for each in alert.history[seen:])
    return any(change.at - each.at < RETRY for each in same)


def _check(alert: Alert, state: HistoryKind, seen: int | None) -> None:
    """Whoever comes second to the same decision adds a reason to it. Any other needs the present state."""
    if not alert.is_open and alert.state != state:
        raise Conflict(f"This alert is already {alert.state}. You can still add a note.")
    if alert.state == state:
        check_unchanged(alert, seen, ("page",))
    else:
        # To take an alert on is right whatever it is about now. To close it is not.
        check_unchanged(alert, seen, (*get_args(AlertState), *["headline"] * (state != "acknowledged")))


def check_unchanged(alert: Alert, seen: int | None, mattering: Collection[str]) -> None:
    unread = alert.history[seen:] if seen is not None else ()
    if news := [change for change in unread if change.state in mattering]:
        what = "its headline" if news[-1].state == "headline" else f"{news[-1].state}, by {news[-1].by}"
        raise Conflict(
            f"This alert has changed since you opened it ({what}), "
            "so nothing was stored. Read it again, and then decide."
        )


def _traffic_in(store: Store, series: Series, span: tuple[datetime, datetime]) -> int:
    return sum(map(bool, volumes(store, series.series, *span).values()))


def _series_to_pin(store: Store, name: str | None, span: tuple[datetime, datetime] | None) -> Series:
    """Without a name, the first that has windows in the range, or for no range the first with a pin."""

    def fits(series: Series) -> bool:
        if span:
            return _traffic_in(store, series, span) > 0
        return bool((pinned := latest_pin(store, series.series)) and pinned.range)

    fitting = None if name else next(filter(fits, all_series(store)), None)
    return fitting or series_named(store, name)


def pin(caller: Caller, name: str | None, span: tuple[datetime, datetime] | None, why: str) -> PinRow:
    """Fix the reference to a range of time, or with no range let it roll."""
    context, start, end = caller.context, None, None
    if span:
        start, end = (each if each.tzinfo else each.replace(tzinfo=UTC) for each in span)
        span = start, end
    series = _series_to_pin(context.store, name, span)
    if span and not MIN_WINDOWS <= (windows := _traffic_in(context.store, series, span)) <= REFERENCE_WINDOWS:
        raise BadInput(
            f"That range holds {windows} closed windows with traffic in {series.series}, "
            f"and a reference needs {MIN_WINDOWS} to {REFERENCE_WINDOWS}. Choose another range."
        )
    reason = reason_of(context, why)
    row = PinRow(series=series.series, start=start, end=end, by=caller.name, why=reason, at=context.now())
    caller.audit("drift.pin" if span else "drift.unpin", [series.series])
    context.pipeline.commit("drift.pin", Outcome(rows=[row]))
    return row
