"""Delivers alerts at least once, apart from the steps that find them, so that no receiver delays detection."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from prometheus_client import Counter

from casemill.lib.errors import CasemillError
from casemill.platform.stage import Context, Outcome, Stage, Tick
from casemill.traffic.drift.paging import planning
from casemill.traffic.drift.paging.lane import Lane
from casemill.traffic.drift.paging.news import News
from casemill.traffic.drift.paging.receivers import receivers
from casemill.traffic.drift.paging.sender import TIMEOUT_SECONDS
from casemill.traffic.drift.paging.tables import ReceiverRow, receiver_rows
from casemill_contracts.topics import IMPORTS

log = logging.getLogger(__name__)

WAIT_SECONDS = 1.0
"""A tick waits this long for its sends. A later tick writes down those that take longer."""
_REREAD = timedelta(seconds=30)


class PagingStage(Stage):
    name = "drift.paging"
    consumes = (IMPORTS,)
    tick_seconds = 2.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._lanes = [Lane(context, each) for each in receivers(context)]
        self._started = context.now()
        self._rows: dict[str, ReceiverRow] = {}
        self._news: dict[str, list[News]] = {}
        self._version: object = None
        self._fresh = (self._started, self._started)
        self._imported = False
        self._sent, self._failures = (
            Counter(f"casemill_drift_{name}", text, ["receiver"], registry=context.metrics)
            for name, text in (
                ("deliveries", "Notifications that a receiver has accepted."),
                ("webhook_failures", "Failed attempts at a receiver of any kind."),
            )
        )
        for lane in self._lanes:
            self._sent.labels(lane.receiver.name)
            self._failures.labels(lane.receiver.name)

    def handle(self, events: Sequence[Any]) -> Outcome:
        """Reading a topic also gives the step one leader among its workers."""
        self._imported = True
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        self._imported = False
        if self._lanes:
            self._deliver(tick.now, WAIT_SECONDS)
        return Outcome()

    def _deliver(self, now: datetime, seconds: float, only_waiting: bool = False) -> bool:
        """Whether anything was settled."""
        idle = [lane for lane in self._lanes if lane.is_idle]  # first, so that all they did is written below
        self._write_down()
        self._plan(now)
        started = []
        for lane in idle:
            batch = self._news.get(lane.receiver.name, [])
            if (not only_waiting or any(news.waiting for news in batch)) and lane.start(batch, now):
                started.append(lane)
        deadline = time.monotonic() + seconds
        for lane in started:
            lane.wait(deadline - time.monotonic())
        return self._write_down()

    def _plan(self, now: datetime) -> None:
        store = self.context.store
        version = planning.version(store)
        if version == self._version and self._fresh[0] <= now < self._fresh[1]:
            return
        known, rows = [lane.receiver for lane in self._lanes], receiver_rows(store)
        new = {r.name: ReceiverRow(receiver=r.name, since=self._started) for r in known if r.name not in rows}
        store.insert(new.values())
        self._rows = rows | new
        self._news = planning.plan(self.context, known, {name: row.since for name, row in self._rows.items()})
        alerts = (news.alert for batch in self._news.values() for news in batch)
        unmuted = [each.muted_until for each in alerts if each and each.muted and each.muted_until]
        self._version, self._fresh = version, (now, min([now + _REREAD, *unmuted]))

    def _write_down(self) -> bool:
        settled = False
        for lane in self._lanes:
            name = lane.receiver.name
            if notices := [lane.settled[place] for place in range(len(lane.settled))]:
                self.context.store.insert(notices)
                for _ in notices:
                    self._sent.labels(name).inc(not lane.settled.popleft().overtaken)
                settled, self._version = True, None
            while lane.problems:
                self._note(self._rows[name], lane.problems.popleft())
        return settled

    def _note(self, row: ReceiverRow, problem: str) -> None:
        self._failures.labels(row.receiver).inc(bool(problem))
        if problem != row.problem:
            if problem:
                log.warning("The receiver %s failed (%s), and will be tried again.", row.receiver, problem)
            changed = row.model_copy(update={"problem": problem})
            self.context.store.insert([changed])
            self._rows[row.receiver] = changed

    def close(self) -> None:
        with suppress(CasemillError):  # what is not written down is sent again
            # A command that imports has no ticks, and no server may follow it.
            if self._imported and self._lanes and not self.context.settings.kafka.brokers:
                while self._deliver(self.context.now(), TIMEOUT_SECONDS, only_waiting=True):
                    pass
            self._write_down()
        for lane in self._lanes:
            lane.close()
