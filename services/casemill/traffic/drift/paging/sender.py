"""What the kinds of receiver have in common. Addresses hold secrets, so no problem ever quotes one."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import httpx2 as httpx
from pydantic import SecretStr

from casemill.lib.proxies import DIRECT_TO_LOOPBACK
from casemill.traffic.drift.paging.news import News
from casemill.traffic.drift.paging.receivers import Receiver
from casemill.traffic.drift.paging.tables import Notice

TIMEOUT_SECONDS = 10.0
_ALERTS_AT_A_TIME = 5
"""So that a new page does not wait behind a long queue."""


class Undelivered(Exception):
    """Its text is safe to show."""

    def __init__(self, problem: str, *, answered: bool = True) -> None:
        super().__init__(problem)
        self.answered = answered


def settled(notices: Sequence[Notice], sent: Sequence[Notice], now: datetime) -> Iterator[Notice]:
    for each in notices:
        yield each.model_copy(update={"waiting": False, "overtaken": each not in sent, "at": now})


class Sender:
    """Sends the alerts one by one. It reads no store, and is used by one thread at a time."""

    def __init__(self) -> None:
        self._refused: set[str] = set()

    def has_work(self, batch: Sequence[News], now: datetime) -> bool:
        return any(news.waiting for news in batch)

    def send(self, batch: Sequence[News], now: datetime) -> Iterator[Notice]:
        """Yield the notices that wait no more. In the end, raise `Undelivered` if anything failed."""
        due = [news for news in batch if news.waiting]
        self._refused &= {news.alert_id for news in due}
        if len(self._refused) == len(due):
            self._refused.clear()
        # A refusal may be of one alert alone, and must not hold back the others.
        due.sort(key=lambda news: news.alert_id in self._refused)
        failure = None
        for news in due[:_ALERTS_AT_A_TIME]:
            try:
                yield from self.tell(news, now)
            except Undelivered as error:
                if not error.answered:
                    raise
                self._refused.add(news.alert_id)
                failure = error
        if failure:
            raise failure

    def tell(self, news: News, now: datetime) -> Iterator[Notice]:
        raise NotImplementedError

    def close(self) -> None:
        """Let go of its connections."""


class Endpoint:
    """An address that takes JSON, with a bearer token, or with a user and password in the address."""

    def __init__(self, receiver: Receiver, address: SecretStr, path: str = "") -> None:
        try:
            url = httpx.URL(receiver.reveal(address))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise receiver.refusal("an address must be http://HOST or https://HOST, with any port and path")
        token = receiver.reveal(receiver.settings.token) if receiver.settings.token else ""
        if not (token.isascii() and token.isprintable()):
            raise receiver.refusal("the token must be printable ASCII")
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(path) + path) if path else url
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(timeout=TIMEOUT_SECONDS, mounts=DIRECT_TO_LOOPBACK, headers=headers)

    def post(self, body: object) -> None:
        try:
            with self._http.stream("POST", self._url, json=body) as reply:  # its body could be endless
                if not reply.is_success:
                    raise Undelivered(f"HTTP {reply.status_code}")
        except httpx.TimeoutException:
            raise Undelivered("no answer in time", answered=False) from None
        except httpx.HTTPError as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            problem = (
                "its certificate is not trusted" if untrusted else f"no connection ({type(error).__name__})"
            )
            raise Undelivered(problem, answered=False) from None

    def close(self) -> None:
        self._http.close()
