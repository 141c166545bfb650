"""Who was told when, and what fails: for the API, the alert's page and `doctor`."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel

from casemill.lib.errors import BadInput
from casemill.platform.db.store import Store
from casemill.platform.stage import Context
from casemill.traffic.drift.live.sources import sources
from casemill.traffic.drift.paging.factory import sender_for
from casemill.traffic.drift.paging.receivers import receivers
from casemill.traffic.drift.paging.tables import RECEIVER, notices_of, receiver_rows
from casemill_contracts.api.operations import Finding
from casemill_contracts.api.paging import AlertDelivery, ListedReceiver


class _Totals(BaseModel):
    name: str = ""
    last_sent_at: datetime | None = None
    unsent: int = 0
    waiting_since: datetime | None = None


def deliveries(store: Store, alert_id: str) -> list[AlertDelivery]:
    """The oldest news first."""
    notices = sorted(notices_of(store, [alert_id]), key=lambda each: (each.due, each.to))
    rows = receiver_rows(store) if any(each.waiting for each in notices) else {}
    return [
        AlertDelivery(
            receiver=each.to,
            news=each.state,
            outcome="waiting" if each.waiting else "overtaken" if each.overtaken else "sent",
            at=each.at,
            problem=rows[each.to].problem if each.waiting and each.to in rows else "",
        )
        for each in notices
    ]


def listed_receivers(context: Context) -> list[ListedReceiver]:
    if not (known := receivers(context)):
        return []
    sql = f"""SELECT {RECEIVER} AS name, maxOrNullIf(at, NOT waiting) AS last_sent_at,
        countIf(waiting) AS unsent, minOrNullIf(at, waiting) AS waiting_since FROM alert_deliveries GROUP BY name"""
    totals = {each.name: each for each in context.store.select(_Totals, sql)}
    rows = receiver_rows(context.store)
    return [
        ListedReceiver(
            receiver=each.name,
            kind=each.kind,
            min_severity=each.min_severity,
            apps=each.settings.apps,
            imports=each.settings.imports,
            last_sent_at=(total := totals.get(each.name, _Totals())).last_sent_at,
            waiting=total.unsent,
            waiting_since=total.waiting_since,
            problem=rows[each.name].problem if each.name in rows else "",
        )
        for each in known
    ]


def paging_findings(context: Context) -> Iterator[Finding]:
    known = receivers(context)
    for receiver, listed in zip(known, listed_receivers(context), strict=True):
        try:
            sender_for(context, receiver).close()
        except BadInput as error:
            yield Finding(
                check="paging", state="fail", detail=f"{receiver.name} is misconfigured", remedy=str(error)
            )
            continue
        if listed.problem:
            late = (
                f", and notifications have waited since {listed.waiting_since:%F %R} UTC"
                if listed.waiting_since
                else ""
            )
            yield Finding(
                check="paging",
                state="fail",
                detail=f"{receiver.name} is failing ({listed.problem}){late}",
                remedy=f"Check its address and secret with `casemill paging test --receiver {receiver.name}`.",
            )
        else:
            last = (
                f"was last notified at {listed.last_sent_at:%F %R} UTC"
                if listed.last_sent_at
                else "has not been notified yet"
            )
            yield Finding(check="paging", detail=f"{receiver.name} {last}")
    if not known:
        return
    if not context.settings.server.public_url:
        detail, remedy = "links in alerts lead to 127.0.0.1", "Set `server.public_url`."
        yield Finding(check="paging", state="warn", detail=detail, remedy=remedy)
    apps = [source.app for source in sources(context)]
    if unheard := [app for app in apps if all(each.why_not("page", [app]) for each in known)]:
        detail = f"no receiver gets the pages of {', '.join(unheard)}"
        yield Finding(check="paging", state="warn", detail=detail, remedy="Add it to a receiver's `apps`.")
