"""Turns at an engine: within its concurrency and rate, and bulk runs last."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from casemill.lib.engines.faults import Halted
from casemill_contracts.engine import Access

_POLL_SECONDS = 0.2
_STEP_ASIDE_SECONDS = 0.002


class Slots:
    """One address, shared by all the runs of a worker. Runs of one priority take turns, call by call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        # A condition for each waiting call, since waking them all would cost more than a call does.
        self._waiting: dict[tuple[bool, int], tuple[Access, threading.Event, threading.Condition]] = {}
        self._held: dict[tuple[bool, int], threading.Event] = {}
        self._not_before = 0.0
        self.paused_until = 0.0
        """On the monotonic clock: when the pause that the engine asked for ends."""

    @contextmanager
    def hold(self, engine: Access, bulk: bool, halt: threading.Event) -> Iterator[None]:
        with self._lock:
            ticket, turn = (bulk, next(self._numbers)), threading.Condition(self._lock)
            self._waiting[ticket] = engine, halt, turn
            while not halt.is_set():
                self._grant()
                if ticket not in self._waiting:
                    break
                pause = self._not_before - time.monotonic()
                turn.wait(pause if 0 < pause < _POLL_SECONDS else _POLL_SECONDS)
            if self._waiting.pop(ticket, None):
                raise Halted
        try:
            if halt.is_set():
                raise Halted
            yield
        finally:
            with self._lock:
                self._held.pop(ticket, None)
                waiting = len(self._waiting)
                self._grant()
                handed_on = len(self._waiting) < waiting
            if handed_on:
                # Python runs one thread at a time, so grading this reply now would keep the next call unsent.
                time.sleep(_STEP_ASIDE_SECONDS)

    def _grant(self) -> None:
        """Hand out every free slot at once. If each call woke the next, thread switches would cap the rate."""
        while self._waiting:
            ticket, now = min(self._waiting), time.monotonic()
            engine, halt, turn = self._waiting[ticket]
            if len(self._held) >= engine.concurrency:
                return
            turn.notify()  # to go, or to time the pause
            if now < self._not_before:
                return
            del self._waiting[ticket]
            self._held[ticket] = halt
            if engine.requests_per_minute:
                self._not_before = now + 60 / engine.requests_per_minute

    def take_back(self, halt: threading.Event) -> None:
        """Free the slots of a run that has ended, even those of calls that are still connecting."""
        with self._lock:
            self._held = {ticket: of for ticket, of in self._held.items() if of is not halt}
            self._grant()

    def pause(self, seconds: float) -> None:
        """Start no call for this long, since `Retry-After` speaks to all of them."""
        with self._lock:
            self.paused_until = max(self.paused_until, time.monotonic() + seconds)
            self._not_before = max(self._not_before, self.paused_until)
