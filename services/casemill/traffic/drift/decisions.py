"""What people decide about alerts. The step reads this log before it closes a window."""

import threading
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import get_args

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.db.store import Store
from casemill.platform.db.times import EPOCH
from casemill.platform.stage import Context, Outcome
from casemill.platform.web.auth import Caller
from casemill.traffic.drift.mutes.matching import with_mutes
from casemill.traffic.drift.tables.alerts import ALERTS, AlertChangeRow, find_alert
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
    """By its id, or the beginning of it."""
    if alert := find_alert(store, ALERTS.full_id(store, alert_id)):
        return alert
    raise NotFound("No alert has that id. Give at least its first four digits. `casemill drift` lists them.")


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


def reason_of(context: Context, typed: str) -> str:
    if not typed.strip():
        raise BadInput("Give a reason, for whoever reads this later.")
    return context.redactor.text(typed.strip())


def deciding(context: Context) -> threading.Lock:
    return context.lock("decisions on alerts")


def decide(caller: Caller, alert_id: str, action: AlertAction, decision: AlertDecision) -> Alert:
    context, state = caller.context, _STATES[action]
    why = reason_of(context, decision.why)
    with deciding(context):
        alert, now = alert_named(context.store, alert_id), context.now()
        change = AlertChangeRow(
            alert_id=alert.alert_id,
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
            caller.audit(f"alert.{action}", [alert.alert_id])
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
