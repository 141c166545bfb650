"""The one process that writes for a service, where several share a ClickHouse server.

ClickHouse has no compare-and-set. A process writes its claim and then reads the others', so of two that
try at once, at least one sees the other and steps back. A claim lapses unless it is renewed, and its
holder stops writing before the others may take over.

A read can be out of date, and ClickHouse's clock can jump. So a claim that a process has once seen does not
end by what a later read lacks, but only when it is given up, or has gone unrenewed by that process's own clock.
"""

import logging
import os
import random
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from casemill.lib.errors import TRANSIENT, CasemillError, Unavailable
from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.platform.tables.writers import WriterClaim

log = logging.getLogger(__name__)

# Shares of a claim's length.
_RENEW_AFTER = 0.2
_WRITE_UNTIL = 0.8
"""The rest is for a write that is on its way."""
_HEAD_START = 0.5
"""After an outage of the store, for the last holder, who may have work in hand."""
_STAND_ASIDE = 1.5


class _Seen(NamedTuple):
    claim: WriterClaim
    ends: float
    """By this process's monotonic clock."""


class Writer:
    def __init__(self, store: Store, service: str, seconds: float, *, lasting: bool) -> None:
        """A `lasting` one takes the turn whenever it is free. Any other holds it only while it is `in_use`."""
        self._store, self.service, self.seconds, self._lasting = store, service, seconds, lasting
        self.id = secrets.token_hex(16)
        kind = f"the {service} service" if lasting else "a command"
        self._name = f"{kind} on {socket.gethostname()} (process {os.getpid()})"
        self._url = ""
        self._renewal = self._turn = 0
        self._valid_until = (0.0, 0.0)
        self._not_before = 0.0
        self._rivals: dict[str, _Seen] = {}
        self._users: set[object] = set()
        self._lock, self._closing = threading.Lock(), threading.Event()
        self.other: WriterClaim | None = None
        """Who held the turn when this process last asked for it."""

    def turn(self) -> int | None:
        """A number that stays the same for as long as this process holds the turn without a gap."""
        # The monotonic clock stands still while the machine sleeps, and the other one can be set back.
        steady, wall = self._valid_until
        return self._turn if time.monotonic() < steady and time.time() < wall else None

    def take(self) -> int | None:
        """Take the turn if it is free, or renew it."""
        with self._lock:
            try:
                return self._take()
            except TRANSIENT:
                if self.other:
                    self._not_before = time.monotonic() + _HEAD_START * self.seconds
                raise

    def _take(self) -> int | None:
        steady, wall = time.monotonic(), time.time()
        # Before any claim is read: by a later clock, one that is renewed during a slow read would seem lapsed.
        now = self._now()
        if self.turn() is None:
            self._look(now, steady)
            if self.other:
                return None
        if steady < self._not_before:
            return self.turn()
        claim = self._claim(now, self.seconds)
        # A holder looks too, so that two could never lead for longer than until the next renewal.
        if claim not in self._look(now, steady):
            raise Unavailable("ClickHouse did not return a row that it had just stored. Try again shortly.")
        if self.other:
            self._valid_until = (0, 0)
            self._claim(now, 0)
            return None
        if self.turn() is None:
            self._turn += 1
            self._not_before = 0
            log.info("This process now leads %s.", self.service)
        self._valid_until = steady + _WRITE_UNTIL * self.seconds, wall + _WRITE_UNTIL * self.seconds
        return self.turn()

    def _look(self, now: datetime, began: float) -> list[WriterClaim]:
        """Read the claims, and set `other`. Both times are from before the read."""
        wanted = f"""service = {{service:String}}
            AND (until > {{now:{MOMENT}}} OR writer_id IN {{ids:Array(String)}})"""
        ids = [self.id, *self._rivals]
        claims = self._store.where(WriterClaim, wanted, service=self.service, now=now, ids=ids)
        for claim in claims:
            seen = self._rivals.get(claim.writer_id)
            if claim.writer_id != self.id and (seen is None or seen.claim.renewal < claim.renewal):
                left = min((claim.until - now).total_seconds(), claim.seconds)
                if seen:  # it has just been renewed, whatever ClickHouse's clock says
                    left = max(left, _WRITE_UNTIL * claim.seconds)
                self._rivals[claim.writer_id] = _Seen(claim, time.monotonic() + left if left > 0 else began)
        live = [seen.claim for seen in self._rivals.values() if seen.ends > began]
        self._rivals = {
            id_: seen for id_, seen in self._rivals.items() if seen.ends > began or seen.claim.until > now
        }
        before, self.other = self.other, max(live, key=lambda each: each.until, default=None)
        if self.other and self._lasting and (not before or before.writer_id != self.other.writer_id):
            log.info("Standing by, since %s leads %s.", self.other.name, self.service)
        return claims

    def _now(self) -> datetime:
        return datetime.fromisoformat(self._store.scalar("SELECT now64(6, 'UTC')"))

    def _claim(self, now: datetime, seconds: float) -> WriterClaim:
        self._renewal += 1
        claim = WriterClaim(
            writer_id=self.id,
            renewal=self._renewal,
            service=self.service,
            name=self._name,
            url=self._url,
            until=now + timedelta(seconds=seconds),
            seconds=seconds,
        )
        self._store.insert([claim])
        return claim

    def listen_at(self, url: str) -> None:
        """Where the others can pass their requests, whenever this process holds the turn."""
        self._url = url
        if self.turn():
            self._try_to_take()

    def take_unless_in_use(self) -> bool:
        """Wait out the claim of a process that has died. False as soon as its holder shows that it lives."""
        first = None
        while self.take() is None:
            first = first or self.other
            if first and self.other and self.other != first:
                return False
            time.sleep(random.uniform(0.1, 0.3))  # two that stepped back together must not meet again
        return True

    def stand_aside(self) -> None:
        """Let the claim lapse, and take it again only if no other process has."""
        self._not_before = time.monotonic() + _STAND_ASIDE * self.seconds

    def check(self, turn: int | None) -> None:
        """Raises unless this process has held the turn ever since it was `turn`."""
        if turn is None or turn != self.turn():
            raise Unavailable(f"This process no longer leads {self.service}.")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users.add(user := object())
        try:
            yield
        finally:
            self._users.discard(user)

    @contextmanager
    def renewing(self) -> Iterator["Writer"]:
        thread = threading.Thread(target=self._renew, name=f"{self.service} claim", daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._closing.set()
            thread.join()
            self._users.clear()
            self._give_up()

    def _give_up(self) -> None:
        with self._lock, suppress(*TRANSIENT, CasemillError):  # it then lapses
            held, self._valid_until = self._valid_until, (0, 0)
            if self._users:  # a request has come since the caller looked
                self._valid_until = held
            elif any(held):
                self._claim(self._now(), 0)

    def _renew(self) -> None:
        while not self._closing.wait(_RENEW_AFTER * self.seconds * random.uniform(0.6, 1)):
            if self._lasting or (self._users and self.turn()):
                self._try_to_take()
            elif not self._users:
                self._give_up()

    def _try_to_take(self) -> None:
        try:
            self.take()
        except (*TRANSIENT, CasemillError) as error:
            log.warning("The claim to lead %s could not be renewed: %s", self.service, type(error).__name__)
