"""The one writer of decisions, where several processes share a ClickHouse server.

ClickHouse has no compare-and-set. A process writes its claim and then reads the others', so of two that
try at once, at least one sees the other and steps back. A claim lapses unless it is renewed, and its
holder stops writing before the others may take over.
"""

import logging
import random
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from casemill.lib.errors import TRANSIENT, CasemillError, Unavailable
from casemill.platform.db.store import Store
from casemill.platform.tables.writers import WriterClaim

log = logging.getLogger(__name__)

_RENEW_AFTER = 0.2
_WRITE_UNTIL = 0.8
"""Shares of a claim's length. The rest is for a write that is on its way."""


class Writer:
    def __init__(self, store: Store, seconds: float, *, serving: bool) -> None:
        """A server takes the turn whenever it is free, and a command only at its first request."""
        self._store, self._seconds, self._serving = store, seconds, serving
        self._id = secrets.token_hex(8)
        self._name = f"{'the console' if serving else 'a casemill command'} on {socket.gethostname()}"
        self._renewal = self._turn = 0
        self._valid_until = 0.0
        self._lock, self._closing = threading.Lock(), threading.Event()
        self.other: WriterClaim | None = None
        """Who held the turn when this process last asked for it."""

    def turn(self) -> int | None:
        """A number that stays the same for as long as this process holds the turn without a gap."""
        return self._turn if time.monotonic() < self._valid_until else None

    def take(self) -> int | None:
        """Take the turn if it is free, or renew it."""
        with self._lock:
            started, held = time.monotonic(), self.turn()
            if held is None and self._taken():
                return None
            self._claim(self._seconds)
            if self.turn() is None:
                if self._taken():
                    self._claim(0)
                    return None
                self._turn += 1
            self._valid_until = started + _WRITE_UNTIL * self._seconds
            return self.turn()

    def _taken(self) -> bool:
        live = "until > now64(6) AND writer_id != {id:String} ORDER BY until DESC"
        self.other = self._store.first(WriterClaim, live, id=self._id)
        return self.other is not None

    def _claim(self, seconds: float) -> None:
        self._renewal += 1
        until = datetime.fromisoformat(self._store.scalar("SELECT now64(6, 'UTC')")) + timedelta(
            seconds=seconds
        )
        self._store.insert(
            [WriterClaim(writer_id=self._id, renewal=self._renewal, name=self._name, until=until)]
        )

    def take_unless_in_use(self) -> bool:
        """Wait out the claim of a process that has died. False as soon as its holder shows that it lives."""
        first = None
        while self.take() is None:
            first = first or self.other
            if first and self.other and self.other.until > first.until:
                return False
            time.sleep(random.uniform(0.1, 0.3))  # two that stepped back together must not meet again
        return True

    def check(self, turn: int | None) -> None:
        """Raises unless this process has held the turn ever since it was `turn`."""
        if turn is None or turn != self.turn():
            holder = self.other.name if self.other and self.turn() is None else "another process"
            raise Unavailable(
                f"Nothing was changed, because {holder} makes this installation's decisions now. "
                "Use its address, for a command as CASEMILL_URL with a CASEMILL_TOKEN. "
                f"If it has stopped, try again in {self._seconds:g} seconds."
            )

    @contextmanager
    def renewing(self) -> Iterator["Writer"]:
        thread = threading.Thread(target=self._renew, name="writer", daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._closing.set()
            thread.join()
            with self._lock, suppress(CasemillError):  # it then lapses
                self._valid_until = 0
                if self._renewal:
                    self._claim(0)

    def _renew(self) -> None:
        while not self._closing.wait(_RENEW_AFTER * self._seconds * random.uniform(0.5, 1)):
            if self._serving or self._turn:
                try:
                    self.take()
                except (*TRANSIENT, CasemillError):
                    log.warning("The turn to write could not be renewed", exc_info=True)
