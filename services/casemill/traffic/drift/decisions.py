"""What people decide about alerts and references. The step reads these logs before it closes a window."""

from datetime import UTC, datetime

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.db.store import Store
from casemill.platform.step import Outcome
from casemill.platform.web.auth import Caller
from casemill.traffic.drift.lookback import REFERENCE_WINDOWS
from casemill.traffic.drift.reference import MIN_WINDOWS
from casemill.traffic.drift.tables.alerts import AlertChangeRow, find_alert
from casemill.traffic.drift.tables.profiles import volumes
from casemill.traffic.drift.tables.series import PinRow, Series, all_series
from casemill_contracts.api.drift import Alert, AlertAction, AlertState

_STATES: dict[AlertAction, AlertState] = {
    "acknowledge": "acknowledged",
    "resolve": "resolved",
    "accept": "accepted",
}


def alert_named(store: Store, alert_id: str) -> Alert:
    if alert := find_alert(store, alert_id):
        return alert
    raise NotFound("No alert has that id. `casemill drift` lists them.")


def series_named(store: Store, name: str | None) -> Series:
    """Without a name, the one that was judged last."""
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


def decide(caller: Caller, alert_id: str, action: AlertAction, why: str) -> Alert:
    context, state = caller.context, _STATES[action]
    alert = alert_named(context.store, alert_id)
    if alert.state == state:
        return alert
    if not alert.is_open:
        raise Conflict(f"This alert is already {alert.state}.")
    change = AlertChangeRow(
        alert_id=alert_id,
        state=state,
        severity=alert.severity,
        by=caller.name,
        why=context.redactor.text(_reason(why)),
        at=context.now(),
    )
    caller.audit(f"alert.{action}", [alert_id])
    context.pipeline.commit(f"drift.{action}", Outcome(rows=[change]))
    return alert_named(context.store, alert_id)


def pin(caller: Caller, name: str | None, span: tuple[datetime, datetime] | None, why: str) -> PinRow:
    """Fix the reference to a range of time, or with no range let it roll."""
    context = caller.context
    series, start, end = series_named(context.store, name), None, None
    if span:
        start, end = (each if each.tzinfo else each.replace(tzinfo=UTC) for each in span)
        windows = sum(map(bool, volumes(context.store, series.series, start, end).values()))
        if not MIN_WINDOWS <= windows <= REFERENCE_WINDOWS:
            raise BadInput(
                f"That range holds {windows} closed windows with traffic in {series.series}, "
                f"and a reference needs {MIN_WINDOWS} to {REFERENCE_WINDOWS}. Choose another range."
            )
    reason = context.redactor.text(_reason(why))
    row = PinRow(series=series.series, start=start, end=end, by=caller.name, why=reason, at=context.now())
    caller.audit("drift.pin" if span else "drift.unpin", [series.series])
    context.pipeline.commit("drift.pin", Outcome(rows=[row]))
    return row
