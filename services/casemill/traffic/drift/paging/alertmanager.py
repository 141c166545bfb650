"""Pushes alerts to Alertmanager's API v2. It keeps them in memory only, so they are pushed again and again."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from casemill.traffic.drift.paging.message import ConsoleLinks
from casemill.traffic.drift.paging.news import RECENT, News
from casemill.traffic.drift.paging.receivers import Receiver
from casemill.traffic.drift.paging.sender import Endpoint, Sender, Undelivered, settled
from casemill.traffic.drift.paging.tables import Notice
from casemill.traffic.drift.paging.webhook import annotations

RESEND = timedelta(seconds=30)
HOLD = timedelta(minutes=1)
"""How long an incident that ended during an outage fires after it: twice the default `group_wait`."""
_RESEND_ENDS = timedelta(minutes=5)
_CLOCK_ERROR = timedelta(seconds=5)
"""An end that lies ahead by Alertmanager's clock would not replace the later one that it holds."""


@dataclass
class _Member:
    endpoint: Endpoint
    heard_at: datetime | None = None
    """It is sent every end since then, which it may have missed while the other members took it."""
    problem: str = ""


class Alertmanager(Sender):
    """News is delivered once any member of the cluster has it."""

    def __init__(self, receiver: Receiver, links: ConsoleLinks, lease: timedelta = RECENT) -> None:
        """An alert fires for `lease` after it was last pushed, so it does not end when Casemill stops."""
        addresses = receiver.settings.alertmanager
        self._members = [_Member(Endpoint(receiver, each, "/api/v2/alerts")) for each in addresses]
        self._links, self._lease = links, lease
        self._pushed_at: datetime | None = None
        self._was_away = False
        self._held: dict[str, datetime] = {}

    def has_work(self, batch: Sequence[News], now: datetime) -> bool:
        """With no alert it is sent an empty list, so that a fault shows before an incident needs it."""
        fresh = self._pushed_at is not None and self._pushed_at <= now < self._pushed_at + RESEND
        return not fresh or any(news.waiting and self._held.get(news.alert_id, now) <= now for news in batch)

    def send(self, batch: Sequence[News], now: datetime) -> Iterator[Notice]:
        held = self._holds(batch, now)
        batch = [
            replace(each, notices=each.notices[:-1]) if held.get(each.alert_id, now) > now else each
            for each in batch
        ]
        posts = [
            threading.Thread(target=self._push, args=(member, batch, now), daemon=True)
            for member in self._members
        ]
        for post in posts:
            post.start()
        for post in posts:
            post.join()
        self._was_away = all(member.problem for member in self._members)
        if not self._was_away:
            self._pushed_at, self._held = now, held
            for news in batch:
                yield from settled(news.waiting, news.waiting[-1:], now)
        count = len(self._members)
        if problems := [
            f"member {number} of {count}: {member.problem}" if count > 1 else member.problem
            for number, member in enumerate(self._members, 1)
            if member.problem
        ]:
            raise Undelivered("; ".join(problems))

    def _holds(self, batch: Sequence[News], now: datetime) -> dict[str, datetime]:
        """Alertmanager passes on no end of an alert that it has not seen fire, or has forgotten."""
        held = {}
        for news in batch:
            *earlier, last = news.notices
            if not (last.ends and last.waiting and earlier and earlier[-1].fires):
                continue
            if news.missed_page or (self._was_away and not earlier[-1].waiting):
                held[news.alert_id] = now + HOLD
            elif news.alert_id in self._held:
                held[news.alert_id] = self._held[news.alert_id]
        return held

    def _push(self, member: _Member, batch: Sequence[News], now: datetime) -> None:
        member.heard_at, member.problem = (
            member.heard_at or now - _RESEND_ENDS,
            "Casemill could not build the alerts",
        )
        since = min(now - _RESEND_ENDS, member.heard_at)
        try:
            member.endpoint.post([each for news in batch for each in self._alerts(news, since, now)])
            member.heard_at, member.problem = now, ""
        except Undelivered as error:
            member.problem = str(error)

    def _alerts(self, news: News, since: datetime, now: datetime) -> Iterator[dict[str, Any]]:
        """One for each set of labels that has fired. A warning ends in the push in which its page begins."""
        ended_by = {
            tuple(sorted(news.labels_of(notice).items())): after
            for notice, after in zip(news.notices, (*news.notices[1:], None), strict=True)
            if notice.fires
        }
        for labels, after in ended_by.items():
            if after and not after.waiting and after.at <= since:
                continue
            end = after.due - _CLOCK_ERROR if after else now + self._lease
            yield {
                "labels": dict(labels),
                "annotations": annotations(news, news.notices[-1].state, self._links),
                "startsAt": min(news.began_at, end).isoformat(),
                "endsAt": end.isoformat(),
                "generatorURL": self._links.link(news.alert),
            }

    def close(self) -> None:
        for member in self._members:
            member.endpoint.close()
