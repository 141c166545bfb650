"""The embedded transport: an outbox table for topics, and threads for each step.

Raw events never touch the outbox. They are redacted and stored in the publisher's own call, which
is why an acknowledgement here means that the redacted record is on disk.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from casemill.platform.db.store import Store
from casemill.platform.runtime.records import Delivery, Record
from casemill.platform.runtime.worker import Stopped, Worker
from casemill.platform.stage import Backlog, TopicState
from casemill.platform.tables import outbox
from casemill.platform.tables.outbox import Cursor, OutboxEntry
from casemill_contracts.base import Event
from casemill_contracts.topics import RAW, REDACTED, TOPIC_NAMED, Topic, topic_of

_TRIM_EVERY = 100_000


class EmbeddedTransport:
    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store = store
        self._now = now
        self._heads = outbox.heads(store)
        self._stored_cursors = {cursor.step: cursor.position for cursor in store.where(Cursor)}
        self._position = max([0, *self._heads.values(), *self._stored_cursors.values()])
        self._trimmed = 0
        self._awaited = 0  # nothing lingers up to this position, since someone waits for it
        self._cursors: dict[Worker, int] = {}
        self._threads: list[threading.Thread] = []
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        """A cursor has moved."""
        self._calls: dict[Worker, threading.Condition] = {}
        """Each step is woken alone, and only when it has something to do."""
        self._idle: set[Worker] = set()
        self._appending = threading.Lock()

    def start(self, workers: Sequence[Worker], *, timed_ticks: bool) -> None:
        self._cursors = {worker: self._stored_cursors.get(worker.step.name, 0) for worker in workers}
        self._calls = {worker: threading.Condition(self._lock) for worker in workers}
        for worker in workers:
            ticking = partial(worker.tick_until_stopped, lambda: timed_ticks, self._settled_until)
            for work in (partial(self._consume, worker), ticking):
                self._threads.append(threading.Thread(target=work, name=worker.step.name, daemon=True))
                self._threads[-1].start()

    def _readers(self, topic: Topic) -> list[Worker]:
        return [worker for worker in self._cursors if topic in worker.step.consumes]

    def publish(self, deliveries: Sequence[Delivery]) -> None:
        by_topic: dict[str, list[Delivery]] = {}
        for delivery in deliveries:
            by_topic.setdefault(topic_of(delivery.event).name, []).append(delivery)
        if raw := by_topic.pop(RAW.name, None):
            (redaction,) = self._readers(RAW)
            with self._store.syncing_once():
                redaction.handle(raw)
        self._append(
            [
                (name, delivery.event.model_dump_json(), delivery.traceparent)
                for name, batch in by_topic.items()
                if self._readers(TOPIC_NAMED[name])
                for delivery in batch
            ]
        )

    def _append(self, messages: Sequence[tuple[str, str, str]]) -> None:
        if not messages:
            return
        # One writer at a time, so that a reader never passes a position that is still being written.
        with self._appending:
            now = self._now()
            entries = [
                OutboxEntry(
                    position=position, topic=topic, payload=payload, traceparent=parent, published_at=now
                )
                for position, (topic, payload, parent) in enumerate(messages, self._position + 1)
            ]
            self._position += len(entries)
            self._store.insert(entries)
            with self._changed:
                self._heads |= {entry.topic: entry.position for entry in entries}
                for name in {entry.topic for entry in entries}:
                    self._call_readers(TOPIC_NAMED[name])

    def _call_readers(self, topic: Topic) -> None:
        for worker in self._readers(topic):
            if self._has_input(worker) and (worker in self._idle or self._is_due(worker)):
                self._calls[worker].notify()

    def republish(self, topic: Topic, partition: int, offset: int) -> bool:
        entries = outbox.entries(self._store, [topic.name], offset - 1, offset, 1)
        self._append([(entry.topic, entry.payload, entry.traceparent) for entry in entries])
        return bool(entries)

    def settle(self, timeout: float, topics: Sequence[Topic], ends: dict[str, Any]) -> bool:
        deadline = time.monotonic() + timeout
        return all(self._drain(topic, deadline, ends) for topic in topics)

    def _drain(self, topic: Topic, deadline: float, ends: dict[str, Any]) -> bool:
        with self._changed:
            head = ends.setdefault(topic.name, self._heads.get(topic.name, 0))
            self._awaited = max(self._awaited, head)
            self._call_readers(topic)
            while behind := [worker for worker in self._readers(topic) if self._cursors[worker] < head]:
                for worker in behind:
                    if fault := worker.batch_fault:
                        raise fault
                if time.monotonic() >= deadline:
                    return False
                self._changed.wait(0.2)
                if any(worker.stopping.is_set() for worker in behind):
                    return False  # it will read no more, and a step that waits here would hold up the exit
        return True

    def backlog(self) -> list[Backlog]:
        return [
            Backlog(worker.step.name, topic.name, *self._unread(worker, topic))
            for worker in self._cursors
            for topic in worker.step.consumes
        ]

    def _unread(self, worker: Worker, topic: Topic) -> tuple[int, datetime | None]:
        if self._cursors[worker] >= self._heads.get(topic.name, 0):
            return 0, None
        return outbox.unread(self._store, topic.name, self._cursors[worker])

    def _settled_until(self) -> datetime:
        now = self._now()
        return min(
            (self._unread(worker, REDACTED)[1] or now for worker in self._readers(REDACTED)), default=now
        )

    def stop(self) -> None:
        with self._changed:
            for worker in self._cursors:
                worker.stop()
                self._calls[worker].notify()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def close(self) -> None:
        """The outbox has no connection of its own."""

    def ping(self) -> None:
        """There is no broker to be away."""

    def topic_states(self) -> dict[Topic, TopicState]:
        return {}

    def oversized(self, events: Sequence[Event]) -> list[tuple[Event, str]]:
        return []

    def _head(self, worker: Worker) -> int:
        return max((self._heads.get(topic.name, 0) for topic in worker.step.consumes), default=0)

    def _consume(self, worker: Worker) -> None:
        with suppress(Stopped):
            while True:
                self._wait_for_batch(worker)
                if worker.stopping.is_set():
                    return
                worker.persist(partial(self._consume_batch, worker))

    def _has_input(self, worker: Worker) -> bool:
        return self._cursors[worker] < self._head(worker)

    def _is_due(self, worker: Worker) -> bool:
        cursor = self._cursors[worker]
        return cursor < self._awaited or cursor + worker.step.max_batch <= self._head(worker)

    def _wait_for_batch(self, worker: Worker) -> None:
        stopping = worker.stopping.is_set
        with self._calls[worker]:
            self._idle.add(worker)
            self._calls[worker].wait_for(lambda: stopping() or self._has_input(worker))
            self._idle.remove(worker)
            self._calls[worker].wait_for(
                lambda: stopping() or self._is_due(worker), worker.step.linger_seconds
            )

    def _consume_batch(self, worker: Worker) -> None:
        step, head = worker.step, self._head(worker)
        topics = [topic.name for topic in step.consumes]
        entries = outbox.entries(self._store, topics, self._cursors[worker], head, step.max_batch)
        worker.take(
            [Record(TOPIC_NAMED[e.topic], 0, e.position, e.payload.encode(), e.traceparent) for e in entries]
        )
        position = entries[-1].position if len(entries) == step.max_batch else head
        self._store.insert([Cursor(step=step.name, position=position)])
        with self._changed:
            self._cursors[worker] = position
            self._changed.notify_all()
            behind = [cursor for each, cursor in self._cursors.items() if cursor < self._head(each)]
            passed = min(behind, default=max(self._heads.values()))
            if passed - self._trimmed < _TRIM_EVERY:
                return
            self._trimmed = passed
        outbox.drop_through(self._store, passed)
