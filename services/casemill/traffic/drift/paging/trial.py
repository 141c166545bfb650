"""Sends a test alert through the real routes and senders. It is not stored, and ends by itself."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.traffic.drift.paging.factory import sender_for
from casemill.traffic.drift.paging.message import TEST_SIGNAL
from casemill.traffic.drift.paging.news import News, labels_for
from casemill.traffic.drift.paging.receivers import Receiver, receivers
from casemill.traffic.drift.paging.sender import Undelivered
from casemill.traffic.drift.paging.tables import Notice
from casemill_contracts.api.drift import Alert, SignalLevel
from casemill_contracts.api.paging import TrialAlert, TrialDelivery

FIRING_SECONDS = 3.0
"""How long Alertmanager is given to pass it on."""
_BACKDATED = timedelta(minutes=10)
"""Alertmanager does not wait out `group_wait` for an alert that is older than that."""
_LEASE = timedelta(minutes=2)


def send_test(caller: Caller, wanted: TrialAlert) -> list[TrialDelivery]:
    context = caller.context
    known = receivers(context)
    if not known:
        raise Conflict("No receiver is configured. Add one under [drift.receivers] in casemill.toml.")
    chosen = [each for each in known if wanted.receiver in (None, each.name)]
    if not chosen:
        raise NotFound(f"No receiver has that name. Choose one of: {', '.join(each.name for each in known)}.")
    alert = _alert(wanted, caller.name, context.now())
    caller.audit("alert.test", [each.name for each in chosen])
    with ThreadPoolExecutor(len(chosen)) as pool:
        return list(pool.map(lambda each: _try(context, each, alert), chosen))


def _alert(wanted: TrialAlert, by: str, now: datetime) -> Alert:
    level = SignalLevel(value=0, low=0, high=0, count=0)
    return Alert(
        alert_id=f"test_{secrets.token_hex(6)}",
        series="",
        origin="live",
        window_start=now,
        began_at=now - _BACKDATED,
        judged_until=now,
        signal=TEST_SIGNAL,
        summary=f"TEST: {by} is checking that Casemill's alerts arrive here. Nothing is wrong.",
        before=level,
        after=level,
        written_at=now,
        apps=(wanted.app,) if wanted.app else (),
        severity=wanted.severity,
        state=wanted.severity,
        history=(),
    )


def _try(context: Context, receiver: Receiver, alert: Alert) -> TrialDelivery:
    def result(outcome: str, detail: str) -> TrialDelivery:
        return TrialDelivery(receiver=receiver.name, kind=receiver.kind, outcome=outcome, detail=detail)

    if reason := receiver.why_not(alert.severity, alert.apps):
        return result("not_routed", reason)
    try:
        problem = _fire_and_end(context, receiver, alert)
    except BadInput as error:
        problem = str(error)
    if problem:
        return result("failed", problem)
    return result(
        "sent",
        "it accepted the message"
        if receiver.kind == "message"
        else "it accepted the alert and its resolution",
    )


def _fire_and_end(context: Context, receiver: Receiver, alert: Alert) -> str:
    """What failed, if anything."""
    labels = labels_for(receiver, alert) | {"test": "true"}

    def send(state: str, *earlier: Notice) -> tuple[Notice, str]:
        now = context.now()
        notice = Notice(alert_id=alert.alert_id, state=state, at=now, receiver=receiver.name, labels=labels)
        due = notice.model_copy(update={"waiting": True})
        try:
            with closing(sender_for(context, receiver, _LEASE)) as sender:
                list(sender.send([News(alert.alert_id, alert, (*earlier, due))], now))
        except Undelivered as error:
            return notice, str(error)
        return notice, ""

    fired, problem = send(alert.severity)
    if receiver.kind == "message":
        return problem
    if receiver.kind == "alertmanager":
        time.sleep(FIRING_SECONDS)
    # Also after a failure, since a receiver that did not answer may have taken it.
    unended = send("resolved", fired)[1]
    return problem or (unended and f"it accepted the alert, but not its resolution: {unended}")
