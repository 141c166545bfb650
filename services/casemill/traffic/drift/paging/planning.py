"""Writes down what is due to each receiver before any of it is sent, so that none is lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.platform.stage import Context
from casemill.traffic.drift.mutes.matching import with_mutes
from casemill.traffic.drift.paging.news import RECENT, News, with_next
from casemill.traffic.drift.paging.receivers import Receiver
from casemill.traffic.drift.paging.tables import Notice, notices_of, unfinished
from casemill.traffic.drift.tables.alerts import OPEN, alerts_where

_JUST_PAGED = (
    f"alert_id IN (SELECT alert_id FROM alert_changes WHERE state = 'page' AND at > {{recent:{MOMENT}}})"
)


def version(store: Store) -> object:
    """It changes when an alert, its life or a mute does. It is all that an idle tick reads."""
    return sorted(
        str(row)
        for row in store.query(
            """SELECT 'alerts' AS kind, count() AS rows, toInt64(max(written_at)) AS latest FROM alerts
            UNION ALL SELECT 'changes', count(), toInt64(max(at)) FROM alert_changes
            UNION ALL SELECT 'mutes', count(), toInt64(sum(version)) FROM alert_mutes"""
        )
    )


def plan(
    context: Context, receivers: Sequence[Receiver], added: Mapping[str, datetime]
) -> dict[str, list[News]]:
    """By receiver, the alerts that it follows: open pages first."""
    store, now = context.store, context.now()
    followed = unfinished(store, [each.name for each in receivers], now - RECENT)
    condition = f"{OPEN} OR {_JUST_PAGED} OR alert_id IN {{followed:Array(String)}}"
    found = alerts_where(store, condition, recent=now - RECENT, followed=followed)
    alerts = {alert.alert_id: alert for alert in with_mutes(context, found)}
    ids = list(dict.fromkeys((*alerts, *followed)))
    stored: dict[tuple[str, str], list[Notice]] = defaultdict(list)
    for notice in notices_of(store, ids):
        stored[notice.to, notice.alert_id].append(notice)
    planned: dict[str, list[News]] = defaultdict(list)
    due: list[Notice] = []
    for receiver in receivers:
        for id_ in ids:
            before = News(id_, alerts.get(id_), tuple(stored.get((receiver.name, id_), ())))
            news = with_next(before, receiver, added[receiver.name], now)
            due += news.notices[len(before.notices) :]
            if news.notices:
                planned[receiver.name].append(news)
    store.insert(due)
    return planned
