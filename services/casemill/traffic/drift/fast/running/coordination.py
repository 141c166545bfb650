"""Where the two paths hear of each other on live traffic. Each runs in a thread of its own."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.times import EPOCH
from casemill.platform.stage import Context
from casemill.traffic.drift.alerting import AlertWriter
from casemill.traffic.drift.fast.running.episodes import Episodes
from casemill.traffic.drift.fast.running.matching import AlertStatus, KnownAlerts
from casemill.traffic.drift.tables.alerts import AlertChangeRow
from casemill.traffic.drift.tables.fast import Episode, episodes_of
from casemill.traffic.drift.tables.series import Incident, Series


def alerting_lock(context: Context) -> threading.Lock:
    """Either path holds it from its last look at the other's alerts until it has stored a new one."""
    return context.lock("new alerts")


def statuses_of(store: Store, alert_ids: Sequence[str]) -> dict[str, AlertStatus]:
    statuses: dict[str, AlertStatus] = {}
    for change in store.among(AlertChangeRow, "alert_id", alert_ids):
        status = statuses.get(change.alert_id, AlertStatus())
        if change.state == "acknowledged" and change.severity == "page":
            status = status._replace(acknowledged=True)
        elif change.state in ("resolved", "accepted"):
            accepted = status.accepted or change.state == "accepted"
            status = status._replace(accepted=accepted, closed_at=change.window_end or change.at)
        statuses[change.alert_id] = status
    return statuses


def known_alerts(store: Store, series: Series, episodes: Episodes) -> KnownAlerts:
    ids = [*(each.alert_id for each in series.incidents), *(each.alert_id for each in episodes.open)]
    return KnownAlerts(series.incidents, series.closed_until, statuses_of(store, ids))


class Overtaken(Exception):
    """The fast path paged while windows were being judged, so they must be judged again."""


class StoredEpisodes:
    """The live fast path, as the hourly one hears of it."""

    def __init__(self, context: Context, series: str) -> None:
        self._context, self._series = context, series
        self._heard: Sequence[Episode] | None = None
        self._until = EPOCH

    def episodes(
        self, until: datetime, incidents: Sequence[Incident], writer: AlertWriter
    ) -> Sequence[Episode]:
        if self._heard is None:
            self._heard = episodes_of(self._context.store, self._series)
        self._until = until
        return self._heard

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        heard, self._heard = {each.key for each in self._heard or ()}, None
        with alerting_lock(self._context):
            paged = episodes_of(self._context.store, self._series)
            if any(each.key not in heard and each.began_at < self._until for each in paged):
                raise Overtaken
            yield
