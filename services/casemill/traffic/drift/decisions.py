"""What people decide about alerts and references. The step reads these logs before it closes a window."""

import threading
from datetime import UTC, datetime

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.db.store import Store
from casemill.platform.stage import Context, Outcome
from casemill.platform.web.auth import Caller
from casemill.traffic.drift.lookback import REFERENCE_WINDOWS
from casemill.traffic.drift.reference import MIN_WINDOWS
from casemill.traffic.drift.tables.alerts import AlertChangeRow, find_alert
from casemill.traffic.drift.tables.profiles import volumes
from casemill.traffic.drift.tables.series import PinRow, Series, all_series, latest_pin
from casemill.traffic.redaction.public import typed_reason
from casemill_contracts.api.drift import Alert, AlertAction, AlertChange, AlertDecision, AlertState

_STATES: dict[AlertAction, AlertState] = {
    "acknowledge": "acknowledged",
    "resolve": "resolved",
    "accept": "accepted",
}


def alert_named(store: Store, alert_id: str) -> Alert:
    if alert := find_alert(store, alert_id):
        return alert
    raise NotFound("No alert has that id. `casemill drift` lists them.")


def alert_for(caller: Caller, alert: Alert) -> Alert:
    """People decide on an alert with its samples in view."""
    history = tuple(
        each if each.window_end else each.model_copy(update={"why": typed_reason(caller, each.why)})
        for each in alert.history
    )
    return alert.model_copy(update={"history": history})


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


def _reason(why: str) -> str:
    if not why.strip():
        raise BadInput("Say why, for whoever reads this later.")
    return why.strip()


def _deciding(context: Context) -> threading.Lock:
    return threading.Lock()


def decide(caller: Caller, alert_id: str, action: AlertAction, decision: AlertDecision) -> Alert:
    context, state = caller.context, _STATES[action]
    why = context.redactor.text(_reason(decision.why))
    with context.shared(_deciding):
        alert = alert_named(context.store, alert_id)
        change = AlertChangeRow(
            alert_id=alert_id,
            state=state,
            severity=alert.severity,
            by=caller.name,
            why=why,
            at=context.now(),
            entry=len(alert.history) + 1,
        )
        if not any(_said(each) == _said(change) for each in alert.history):  # else it is a retry
            _check(alert, state, decision.seen)
            caller.audit(f"alert.{action}", [alert_id])
            context.pipeline.commit(f"drift.{action}", Outcome(rows=[change]))
    return alert_named(context.store, alert_id)


def _said(change: AlertChange) -> tuple[str, ...]:
    return change.by, change.state, change.severity, change.why


def _check(alert: Alert, state: AlertState, seen: int | None) -> None:
    """Whoever comes second to the same decision adds a note to it. Any other needs the present state."""
    if not alert.is_open and alert.state != state:
        raise Conflict(f"This alert is already {alert.state}.")
    news = alert.history[seen:] if seen is not None else ()
    if news and (alert.state != state or any(change.state == "page" for change in news)):
        last = news[-1]
        raise Conflict(
            f"This alert has changed since you opened it ({last.state}, by {last.by}), "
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
    reason = context.redactor.text(_reason(why))
    row = PinRow(series=series.series, start=start, end=end, by=caller.name, why=reason, at=context.now())
    caller.audit("drift.pin" if span else "drift.unpin", [series.series])
    context.pipeline.commit("drift.pin", Outcome(rows=[row]))
    return row
