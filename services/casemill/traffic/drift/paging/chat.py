"""Sends messages to Slack, Teams, Feishu, e-mail and the like, through Apprise."""

import logging
import re
from collections.abc import Iterator
from datetime import datetime

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from pydantic import SecretStr

from casemill.lib.proxies import exempt_loopback
from casemill.traffic.drift.paging.message import ConsoleLinks, message
from casemill.traffic.drift.paging.news import News
from casemill.traffic.drift.paging.receivers import Receiver
from casemill.traffic.drift.paging.sender import TIMEOUT_SECONDS, Sender, Undelivered, settled
from casemill.traffic.drift.paging.tables import Notice

# Its log can quote addresses and replies. Only a status code is ever taken from it.
logging.getLogger("apprise").propagate = False

_COLOURS = {
    "page": NotifyType.FAILURE,
    "warn": NotifyType.WARNING,
    "resolved": NotifyType.SUCCESS,
    "accepted": NotifyType.SUCCESS,
}
_CAUSES = {
    r"(?:error=|failed: )(\d{3})\b": "HTTP {}",
    r"\bcode=(\d{1,9})\b": "refused with the code {}",
    r"Exception: .*?\((\d{3}), b?['\"]": "SMTP {}",
}
_FEISHU = re.compile(r"(https?://[^/{}]+/open-apis/bot/v2/hook/)([\w-]+)/?", re.ASCII)
_SLACK = re.compile(r"(https?://[^/]+/services)/(\w+/\w+/\w+)/?", re.ASCII)


def _service(address: str) -> NotifyBase | None:
    """An Apprise URL, or the address that the service gave, whose host Apprise would replace or not know."""
    # Without images, which the services would fetch from Apprise's site.
    asset = AppriseAsset(
        app_id="Casemill",
        app_desc="Casemill",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
    )
    host = {}
    if found := _FEISHU.fullmatch(address):
        address, host = f"feishu://{found[2]}", {"notify_url": found[1] + "{token}"}
    elif found := _SLACK.fullmatch(address):
        address, host = f"slack://{found[2]}", {"webhook_url": found[1]}
    if (service := Apprise.instantiate(address, asset)) is not None:
        vars(service).update(host)
    return service


class Chat(Sender):
    def __init__(self, receiver: Receiver, address: SecretStr, links: ConsoleLinks) -> None:
        super().__init__()
        exempt_loopback()
        service = _service(receiver.reveal(address))
        if service is None:
            raise receiver.refusal(
                "url is neither a webhook address of Slack, Teams, Feishu or Lark, nor a whole Apprise URL "
                "such as mailtos://USER:PASSWORD@HOST?to=ADDRESS"
            )
        if getattr(service, "invalid_targets", None) and service.service_name == "E-Mail":
            raise receiver.refusal("a recipient in url is not an e-mail address")
        service.socket_read_timeout = max(service.socket_read_timeout, TIMEOUT_SECONDS)
        service.socket_connect_timeout = max(service.socket_connect_timeout, TIMEOUT_SECONDS)
        self._markdown = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
        self._apprise, self._links = Apprise(service), links

    def tell(self, news: News, now: datetime) -> Iterator[Notice]:
        """One message says how things stand, however much was missed."""
        waiting = news.waiting
        notice = next((each for each in reversed(waiting) if each.state != "headline"), waiting[-1])
        said = message(news.alert_id, news.alert, notice.state, self._links)
        if self._markdown:
            body = "\n\n".join([said.summary, *said.lines, f"[Open the alert]({said.link})"])
        else:
            body = "\n".join([said.summary, *said.lines, f"Open the alert: {said.link}"])
        with self._apprise.notify(
            body,
            said.title,
            _COLOURS.get(notice.state, NotifyType.INFO),
            NotifyFormat.MARKDOWN if self._markdown else NotifyFormat.TEXT,
            log_level=logging.DEBUG,
        ) as result:
            if not result:
                raise _failure([entry.message for entry in result.logs() if "Payload" not in entry.message])
        yield from settled(waiting, [notice], now)


def _failure(log: list[str]) -> Undelivered:
    for pattern, problem in _CAUSES.items():
        if found := re.search(pattern, "\n".join(log)):
            return Undelivered(problem.format(found[1]))
    if any("CERTIFICATE_VERIFY_FAILED" in line for line in log):
        return Undelivered("its certificate is not trusted", answered=False)
    return Undelivered("no connection, no answer in time, or a refusal without a code", answered=False)
