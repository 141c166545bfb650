"""One receiver's sending, in a thread of its own, so that a dead or hanging one holds up nothing else."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from datetime import datetime, timedelta

from casemill.lib.errors import BadInput
from casemill.platform.logs import describe
from casemill.platform.stage import Context
from casemill.traffic.drift.paging.factory import sender_for
from casemill.traffic.drift.paging.news import News
from casemill.traffic.drift.paging.receivers import Receiver
from casemill.traffic.drift.paging.sender import Sender, Undelivered
from casemill.traffic.drift.paging.tables import Notice

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=2), timedelta(seconds=30)


class Lane:
    """Its thread never touches the store: the step takes what it has done, and writes that down."""

    def __init__(self, context: Context, receiver: Receiver) -> None:
        self._context, self.receiver = context, receiver
        self._sender: Sender | None = None
        self._thread: threading.Thread | None = None
        self._failures = 0
        self._tried: set[tuple[str, int]] = set()
        self._failed_at = context.now()
        self.settled: deque[Notice] = deque()
        self.problems: deque[str] = deque()
        """One for each attempt, empty if it worked."""

    @property
    def is_idle(self) -> bool:
        return not (self._thread and self._thread.is_alive())

    def start(self, batch: Sequence[News], now: datetime) -> bool:
        """Whether there was something to send. After a failure it pauses, though not before fresh news."""
        due = {(each.alert_id, each.entry) for news in batch for each in news.waiting}
        pause = min(_FIRST_PAUSE * 2 ** min(self._failures - 1, 10), _LONGEST_PAUSE)
        if self._failures and due <= self._tried and self._failed_at <= now < self._failed_at + pause:
            return False
        if self._sender and not self._sender.has_work(batch, now):
            return False
        self._tried = due
        self._thread = threading.Thread(target=self._send, args=(batch, now), name="paging", daemon=True)
        self._thread.start()
        return True

    def _send(self, batch: Sequence[News], now: datetime) -> None:
        problem = ""
        try:
            self._sender = self._sender or sender_for(self._context, self.receiver)
            for notice in self._sender.send(batch, now):
                self.settled.append(notice)
        except (Undelivered, BadInput) as error:
            problem = str(error)
        except Exception as error:
            log.exception("Sending to the receiver %s failed", self.receiver.name)
            problem = describe(error)
        self._failures, self._failed_at = self._failures + 1 if problem else 0, self._context.now()
        self.problems.append(problem)

    def wait(self, seconds: float) -> None:
        if self._thread:
            self._thread.join(max(seconds, 0))

    def close(self) -> None:
        if self._sender and self.is_idle:
            self._sender.close()
