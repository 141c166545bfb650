"""Decides what a receiver is to be told next about an alert. It knows no store and no network."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import takewhile

from casemill.lib.ids import content_hash
from casemill.traffic.drift.paging.message import inert
from casemill.traffic.drift.paging.receivers import Receiver
from casemill.traffic.drift.paging.tables import Notice
from casemill_contracts.api.drift import Alert

RECENT = timedelta(days=1)
"""For this long an incident's end is still news."""


@dataclass(frozen=True)
class News:
    """An alert, and all its notices to one receiver."""

    alert_id: str
    alert: Alert | None
    """None once it has been deleted, as when its import is undone."""
    notices: tuple[Notice, ...]

    @property
    def waiting(self) -> list[Notice]:
        return [each for each in self.notices if each.waiting]

    @property
    def began_at(self) -> datetime:
        first = self.notices[0].due
        return min(self.alert.began_at, first) if self.alert else first

    @property
    def missed_page(self) -> Notice | None:
        """The page that the receiver had not accepted when the incident ended."""
        pages = [each for each in self.waiting if each.state == "page"]
        muted = any(each.state == "muted" for each in self.waiting)
        return pages[-1] if pages and self.notices[-1].ends and not muted else None

    def labels_of(self, notice: Notice) -> dict[str, str]:
        """Format 1 did not store them."""
        origin = self.alert.origin if self.alert else "import"
        return notice.labels or own_labels(self.alert_id, notice.state, origin)


def own_labels(alert_id: str, severity: str, origin: str) -> dict[str, str]:
    return {"alertname": "CasemillDrift", "alert_id": alert_id, "severity": severity, "origin": origin}


def labels_for(receiver: Receiver, alert: Alert) -> dict[str, str]:
    apps = {"app": inert(",".join(sorted(alert.apps)))} if alert.apps else {}
    return own_labels(alert.alert_id, alert.severity, alert.origin) | apps | receiver.settings.labels


def _headline(alert: Alert) -> str:
    return content_hash(alert.headline)[:16]


def with_next(news: News, receiver: Receiver, since: datetime, now: datetime) -> News:
    """With one more notice, if one is due. `since` is when the receiver was added."""
    alert = news.alert
    told = list(takewhile(lambda each: not each.ends, reversed(news.notices)))[::-1]
    if told:
        state = _follow_up(news, told, receiver)
    else:
        state = _first(alert, receiver, since, now, bool(news.notices)) if alert else None
    if state is None:
        return news
    # Labels are an identity, so they change with nothing but the severity.
    labels = news.labels_of(told[-1]) if told else {}
    if alert and (not told or (state == "page" and labels["severity"] != "page")):
        labels = labels_for(receiver, alert)
    notice = Notice(
        alert_id=news.alert_id,
        state=state,
        at=now,
        receiver=receiver.name,
        entry=news.notices[-1].entry + 1 if news.notices else 1,
        waiting=True,
        due_at=now,
        labels=labels,
        headline=_headline(alert) if alert else "",
    )
    return replace(news, notices=(*news.notices, notice))


def _first(alert: Alert, receiver: Receiver, since: datetime, now: datetime, ended: bool) -> str | None:
    if alert.mute_ids or receiver.why_not(alert.severity, alert.apps, alert.origin):
        return None
    live_page = alert.severity == "page" and alert.origin == "live"
    is_new = alert.step_to(alert.severity).at >= since
    if alert.is_open:
        wanted = is_new or live_page or receiver.takes_older
        return alert.state if wanted and alert.state != "acknowledged" else None
    # It was over when it was found, as after our own downtime: worth a message, but not a page.
    end = alert.step_to(alert.state)
    is_recent = now - (end.window_end or end.at) < RECENT
    return (
        alert.state
        if receiver.kind == "message" and live_page and is_new and is_recent and not ended
        else None
    )


def _follow_up(news: News, told: list[Notice], receiver: Receiver) -> str | None:
    """A receiver that was told of an alert follows it to its end, whatever its routes say by then."""
    alert, last = news.alert, told[-1]
    if alert is None or not alert.is_open:
        return alert.state if alert else "resolved"
    if alert.muted:
        return None if last.state == "muted" else "muted"
    escalated = alert.state == "page" and news.labels_of(last)["severity"] != "page"
    if escalated or (last.state == "muted" and alert.state != "acknowledged"):
        return alert.state
    if receiver.kind != "message" or last.state == "muted":
        return None
    since_firing = takewhile(lambda each: not each.fires, reversed(told))
    if alert.state == "acknowledged" and all(each.state != "acknowledged" for each in since_firing):
        return "acknowledged"
    # Each headline is told once, so one that goes back and forth makes no noise.
    return None if any(each.headline == _headline(alert) for each in told) else "headline"
