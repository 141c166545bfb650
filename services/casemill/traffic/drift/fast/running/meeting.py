"""Where the two paths hear of each other on live traffic. Each runs in a thread of its own."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.times import EPOCH
from casemill.platform.stage import Context
from casemill.traffic.drift.alerting import Announcer
from casemill.traffic.drift.fast.running.adopting import Fate, Known
from casemill.traffic.drift.fast.running.episodes import Episodes
from casemill.traffic.drift.tables.alerts import AlertChangeRow
from casemill.traffic.drift.tables.fast import Episode, episodes_of
from casemill.traffic.drift.tables.series import Incident, Series


def _lock(context: Context) -> threading.Lock:
    return threading.Lock()


def meeting(context: Context) -> threading.Lock:
    """Either path holds it from its last look at the other's alerts until it has stored a new one."""
    return context.shared(_lock)


def fates_of(store: Store, alert_ids: Sequence[str]) -> dict[str, Fate]:
    fates: dict[str, Fate] = {}
    for change in store.among(AlertChangeRow, "alert_id", alert_ids):
        fate = fates.get(change.alert_id, Fate())
        if change.state == "acknowledged" and change.severity == "page":
            fate = fate._replace(acknowledged=True)
        elif change.state in ("resolved", "accepted"):
            accepted = fate.accepted or change.state == "accepted"
            fate = fate._replace(accepted=accepted, closed_at=change.window_end or change.at)
        fates[change.alert_id] = fate
    return fates


def known_of(store: Store, series: Series, episodes: Episodes) -> Known:
    ids = [*(each.alert_id for each in series.incidents), *(each.alert_id for each in episodes.open)]
    return Known(series.incidents, series.closed_until, fates_of(store, ids))


class Overtaken(Exception):
    """The fast path paged while windows were being judged, so they must be judged again."""


class StoredEpisodes:
    """The live fast path, as the hourly one hears of it."""

    def __init__(self, context: Context, series: str) -> None:
        self._context, self._series = context, series
        self._heard: Sequence[Episode] | None = None
        self._until = EPOCH

    def episodes(
        self, until: datetime, incidents: Sequence[Incident], announcer: Announcer
    ) -> Sequence[Episode]:
        if self._heard is None:
            self._heard = episodes_of(self._context.store, self._series)
        self._until = until
        return self._heard

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        heard, self._heard = {each.key for each in self._heard or ()}, None
        with meeting(self._context):
            paged = episodes_of(self._context.store, self._series)
            if any(each.key not in heard and each.began_at < self._until for each in paged):
                raise Overtaken
            yield
