"""Posts alerts as Alertmanager posts them to a webhook."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import SecretStr

from casemill.lib.ids import content_hash
from casemill.traffic.drift.paging.message import ConsoleLinks, message
from casemill.traffic.drift.paging.news import News
from casemill.traffic.drift.paging.receivers import Receiver
from casemill.traffic.drift.paging.sender import Endpoint, Sender, settled
from casemill.traffic.drift.paging.tables import Notice

_NO_END = "0001-01-01T00:00:00Z"


def annotations(news: News, state: str, links: ConsoleLinks) -> dict[str, str]:
    """All that later evidence may change. Receivers put these into chat messages, so they are inert."""
    said = message(news.alert_id, news.alert, state, links)
    return {
        "summary": said.summary,
        "description": "\n".join(said.lines),
        "state": news.alert.state if news.alert and state in ("warn", "page") else state,
        "signal": news.alert.signal if news.alert else "",
    }


def _ended_at(news: News, notice: Notice) -> datetime:
    if news.alert and not news.alert.is_open:
        end = news.alert.step_to(news.alert.state)
        return end.window_end or end.at
    return notice.due


def payload(news: News, notice: Notice, links: ConsoleLinks) -> dict[str, Any]:
    alert, status, labels = news.alert, "firing" if notice.fires else "resolved", news.labels_of(notice)
    said = annotations(news, notice.state, links)
    # These two are for programs, which need the names as they are.
    said |= {"slice": alert.slice or "", "new_versions": ", ".join(alert.new_versions)} if alert else {}
    # The first notice gives the incident its fingerprint. Format 1 gave a page another, which must end too.
    known = [news.notices[0], *(each for each in news.notices[1:] if each.fires and not each.receiver)]
    return {
        "version": "4",
        "groupKey": f'{{}}:{{alert_id="{news.alert_id}"}}',
        "truncatedAlerts": 0,
        "status": status,
        "receiver": "casemill",
        "groupLabels": {"alert_id": news.alert_id},
        "commonLabels": labels,
        "commonAnnotations": said,
        "externalURL": links.url,
        "alerts": [
            {
                "status": status,
                "labels": news.labels_of(each) if len(known) > 1 and not notice.fires else labels,
                "annotations": said,
                "startsAt": news.began_at.isoformat(),
                "endsAt": _NO_END if notice.fires else _ended_at(news, notice).isoformat(),
                "generatorURL": links.link(alert),
                "fingerprint": content_hash(news.labels_of(each))[:16],
            }
            for each in (known[-1:] if notice.fires else known)
        ],
    }


class Webhook(Sender):
    def __init__(self, receiver: Receiver, address: SecretStr, links: ConsoleLinks) -> None:
        super().__init__()
        self._endpoint, self._links = Endpoint(receiver, address), links

    def tell(self, news: News, now: datetime) -> Iterator[Notice]:
        waiting = news.waiting
        for notice in filter(None, (news.missed_page, waiting[-1])):
            self._endpoint.post(payload(news, notice, self._links))
            cut = waiting.index(notice) + 1
            yield from settled(waiting[:cut], [notice], now)
            waiting = waiting[cut:]

    def close(self) -> None:
        self._endpoint.close()
