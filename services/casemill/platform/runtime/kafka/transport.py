"""Publishing, settling and ticking on Kafka. The clients live on one event loop in a thread of its own."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError
from faststream.kafka import KafkaBroker

from casemill.lib.errors import TooLarge, Unavailable
from casemill.platform.runtime.kafka.admin import reason
from casemill.platform.runtime.kafka.cluster import REQUEST_TIMEOUT_MS, Cluster, security, unreachable
from casemill.platform.runtime.kafka.leading import Leading
from casemill.platform.runtime.kafka.sizes import MAX_BATCH_BYTES, excess
from casemill.platform.runtime.kafka.subscription import Subscription
from casemill.platform.runtime.records import Delivery, group_name
from casemill.platform.runtime.worker import Worker
from casemill.platform.settings.kafka import KafkaSettings
from casemill.platform.stage import Backlog, Stage, TopicState
from casemill_contracts.base import Event
from casemill_contracts.topics import REDACTED, TOPICS, Topic, topic_of, upstream

T = TypeVar("T")

_CALL_SECONDS = 15.0
_JOIN_SECONDS = 120.0
_PROGRESS_SECONDS = 2.0


def _value(event: Event) -> bytes:
    return event.__pydantic_serializer__.to_json(event)


class KafkaTransport:
    def __init__(
        self, settings: KafkaSettings, steps: Sequence[type[Stage]], now: Callable[[], datetime]
    ) -> None:
        """`steps` are all of the installation's, in whichever process they run."""
        self._settings, self._steps, self._now = settings, steps, now
        self._workers: Sequence[Worker] = ()
        self._tickers: list[threading.Thread] = []
        self._leading: list[Future[None]] = []
        self._settled_until: datetime | None = None
        self._measured: dict[int, bytes] = {}
        """What `oversized` wrote out, by the event's identity, until that is published or dropped."""
        self._broker = KafkaBroker(
            (settings.brokers or "").split(","),
            security=security(settings),
            client_id="casemill",
            consumer_only=True,
            request_timeout_ms=REQUEST_TIMEOUT_MS,
            graceful_timeout=_JOIN_SECONDS,
            logger=None,
            apply_types=False,
        )
        self._loop, self._closed = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run_loop, name="kafka", daemon=True)
        self._thread.start()
        self._cluster = self._call(self._new_cluster())

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closed.wait())

    async def _new_cluster(self) -> Cluster:
        return Cluster(self._settings)  # aiokafka's clients must be made on their loop

    def _call(self, work: Coroutine[Any, Any, T], seconds: float = _CALL_SECONDS) -> T:
        try:
            return asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, seconds), self._loop).result()
        except (MessageSizeTooLargeError, RecordListTooLargeError) as error:
            raise TooLarge(
                f"Kafka refused a record as too large ({reason(error)}). Raise the topic's max.message.bytes."
            ) from error
        except (KafkaError, OSError) as error:
            raise unreachable(self._settings, error) from error

    def start(self, workers: Sequence[Worker], *, timed_ticks: bool) -> None:
        self._workers = workers
        subscriptions = {w: Subscription(self._broker, w, self._settings) for w in workers if w.step.consumes}
        leadings = [
            Leading(
                writer,
                [each for worker, each in subscriptions.items() if worker.writer is writer],
                self._cluster.ping,
            )
            for writer in {worker.writer for worker in workers if worker.writer}
        ]
        sharing = [each for worker, each in subscriptions.items() if not worker.writer]
        self._call(self._connect([*sharing, *leadings]), _JOIN_SECONDS)
        self._leading = [asyncio.run_coroutine_threadsafe(each.follow(), self._loop) for each in leadings]
        if timed_ticks and any(worker.step.tick_seconds for worker in workers):
            asyncio.run_coroutine_threadsafe(self._follow_progress(), self._loop)

        def leads(worker: Worker) -> bool:
            return timed_ticks and (worker not in subscriptions or subscriptions[worker].leads())

        for worker in workers:
            ticking = partial(worker.tick_until_stopped, partial(leads, worker), lambda: self._settled_until)
            self._tickers.append(threading.Thread(target=ticking, name=worker.step.name, daemon=True))
            self._tickers[-1].start()

    async def _connect(self, members: Sequence[Subscription | Leading]) -> None:
        await self._cluster.start()
        await self._broker.connect()
        await asyncio.gather(*(each.join() for each in members))

    def publish(self, deliveries: Sequence[Delivery]) -> None:
        messages = [
            (
                self._cluster.name(topic_of(event)),
                event.partition_key().encode() or None,
                self._measured.pop(id(event), b"") or _value(event),
                traceparent,
            )
            for event, traceparent in deliveries
        ]
        self._call(self._cluster.send(messages))

    def oversized(self, events: Sequence[Event]) -> list[tuple[Event, str]]:
        found = []
        for event in events:
            self._measured[id(event)] = value = _value(event)
            weakref.finalize(event, self._measured.pop, id(event), b"")
            if len(value) > MAX_BATCH_BYTES:
                # Asked each time, so that a limit which was raised holds at once.
                (state,) = self._call(self._cluster.states([topic_of(event)])).values()
                if why := excess(value, state.max_message_bytes):
                    found.append((event, why))
        return found

    def republish(self, topic: Topic, partition: int, offset: int) -> bool:
        record = self._call(self._cluster.read(TopicPartition(self._cluster.name(topic), partition), offset))
        if record:
            self._call(self._cluster.send([(record.topic, record.key, record.value or b"", "")]))
        return record is not None

    def _groups(self, topic: Topic) -> dict[str, str]:
        readers = (step.name for step in self._steps if topic in step.consumes)
        return {name: group_name(self._settings.prefix, name) for name in readers}

    def settle(self, timeout: float, topics: Sequence[Topic], ends: dict[str, Any]) -> bool:
        async def within_time() -> bool:
            # Not `wait_for`, which cancels only once: a reply that comes at that moment swallows it.
            draining = asyncio.ensure_future(self._drain(topics, 0.05, ends))
            try:
                await asyncio.wait([draining], timeout=timeout)
                if finished := draining.done():
                    draining.result()
                return finished
            finally:
                while draining.cancel():
                    await asyncio.wait([draining], timeout=0.05)

        return self._call(within_time(), timeout + _CALL_SECONDS)

    async def _drain(self, topics: Sequence[Topic], pause: float, ends: dict[str, Any]) -> None:
        """A step publishes before it commits, so each topic by its turn holds all that came of the earlier ones.

        Idle partitions and the number of workers make no difference; a lagging one is waited for.
        """
        for topic in topics:
            groups = self._groups(topic)
            if groups and topic.name not in ends:
                ends[topic.name] = await self._cluster.ends(topic)
            for group in groups.values():
                while await self._cluster.unread_from(group, ends[topic.name]):
                    await asyncio.sleep(pause)

    async def _follow_progress(self) -> None:
        while True:
            started = self._now()
            with suppress(KafkaError, OSError):  # during an outage progress simply stands still
                await self._drain(upstream(REDACTED), _PROGRESS_SECONDS / 4, {})
                self._settled_until = started
            await asyncio.sleep(_PROGRESS_SECONDS)

    def backlog(self) -> list[Backlog]:
        return self._call(self._backlog(), 5.0)

    async def _backlog(self) -> list[Backlog]:
        found = []
        for topic in TOPICS:
            groups = self._groups(topic)
            ends = await self._cluster.ends(topic) if groups else {}
            for step, group in groups.items():
                unread = await self._cluster.unread_from(group, ends)
                times = [await self._cluster.published_at(*position) for position in unread.items()]
                records = sum(ends[partition] - offset for partition, offset in unread.items())
                found.append(Backlog(step, topic.name, records, min(filter(None, times), default=None)))
        return found

    def ping(self) -> None:
        self._call(self._cluster.ping())

    def topic_states(self) -> dict[Topic, TopicState]:
        return self._call(self._cluster.states(TOPICS))

    def stop(self) -> None:
        for worker in self._workers:
            worker.stop()
        for leading in self._leading:
            leading.cancel()
        for thread in self._tickers:
            thread.join()
        with suppress(Unavailable):
            self._call(self._leave_groups(), _JOIN_SECONDS)

    async def _leave_groups(self) -> None:
        await asyncio.gather(*(subscriber.stop() for subscriber in self._broker.subscribers))

    def close(self) -> None:
        for client in (self._broker, self._cluster):
            with suppress(Unavailable):
                self._call(client.stop())
        self._loop.call_soon_threadsafe(self._closed.set)
        self._thread.join()
