"""Feeds one step, the same way on both transports: retries, dead letters and ticks."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from pydantic import ValidationError

from casemill.lib.errors import TRANSIENT, CasemillError, Unavailable
from casemill.platform import backoff
from casemill.platform.db.errors import StoreError
from casemill.platform.db.store import MAY_WRITE, Store
from casemill.platform.logs import describe
from casemill.platform.runtime.records import Delivery, Record
from casemill.platform.runtime.runner import Runner
from casemill.platform.stage import Stage, Tick
from casemill.platform.tables.data_quality import DataFault
from casemill.platform.tables.dead_letters import DeadLetterRow, count_waiting, waiting
from casemill.platform.writer import Writer
from casemill_contracts.topics import Topic

log = logging.getLogger(__name__)

MAX_DEAD_LETTERS = 100
"""With this many waiting, the fault is more likely ours than the records', and the step stops reading."""
_ATTEMPTS = 3
_ATTEMPTS_BEFORE_HALT = 12
"""About a minute's worth, in case an error is transient and we do not know it."""
_FIRST_TICK_PAUSE_SECONDS = 1.0
_MAX_LASTING_PAUSE_SECONDS = 60.0
"""A tick can be costly, and an error that is not transient will most likely recur."""


class Stopped(Exception):
    """The process is stopping or no longer leads, and the batch in hand must not be committed."""


class Flooded(CasemillError):
    """A step has too many dead letters, and waits for a person to redrive or discard them."""


def refuse_flood(store: Store, step: str) -> None:
    if count_waiting(store, step) >= MAX_DEAD_LETTERS:
        reasons = sorted({letter.reason for letter in waiting(store) if letter.step == step})
        raise Flooded(
            f"{MAX_DEAD_LETTERS} records of step {step} are dead letters ({', '.join(reasons)}). "
            "See `casemill dead-letters list`, then redrive or discard them."
        )


class Worker:
    def __init__(self, step: Stage, runner: Runner, writer: Writer | None = None) -> None:
        """With a `writer`, it works only while this process holds that turn."""
        self.step, self.writer = step, writer
        self.stopping = threading.Event()
        self._wake = threading.Event()
        self._runner = runner
        self._busy = threading.Lock()
        self._more = False
        self._next_tick = -math.inf
        self._errors: dict[str, Exception] = {}

    @property
    def batch_fault(self) -> CasemillError | None:
        """Why the step reads no input, once it has failed several times in a row."""
        return self._fault("batch", "is held up, and its input is kept")

    @property
    def fault(self) -> CasemillError | None:
        """That, or why several ticks in a row have failed, which holds no input up."""
        return self.batch_fault or self._fault("tick", "failed in its periodic work")

    def _fault(self, work: str, state: str) -> CasemillError | None:
        if (error := self._errors.get(work)) is None:
            return None
        kind = Unavailable if isinstance(error, TRANSIENT) else CasemillError
        fault = kind(f"Step {self.step.name} {state}: {describe(error)}")
        fault.__cause__ = error
        return fault

    @property
    def _replaced(self) -> bool:
        return bool(self.writer and self.writer.other)

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Work that began in one turn writes nothing in another: what it read may be out of date."""
        with self._busy:
            if (writer := self.writer) is None:
                yield
                return
            turn = writer.turn()
            writer.check(turn)
            before = MAY_WRITE.set(lambda decides: writer.check(turn))
            try:
                yield
            finally:
                MAY_WRITE.reset(before)

    def stop(self) -> None:
        self.stopping.set()
        self._wake.set()

    def persist(self, action: Callable[[], object]) -> None:
        """Repeat an action, with growing pauses, until it works or the process stops.

        An error that would recur halts the step until a restart: the batch has nowhere else to go.
        """
        lasting = 0
        for failures in backoff.attempts(self.stopping):
            try:
                action()
            except Stopped:
                raise
            except Exception as error:
                if self.stopping.is_set() and isinstance(error, Unavailable):
                    raise Stopped from None  # what it needs is stopping too, and the next start goes on
                if self._replaced:
                    self._errors.pop("batch", None)
                    raise Stopped from None
                if failures >= _ATTEMPTS:
                    self._errors["batch"] = error
                lasting = 0 if isinstance(error, (*TRANSIENT, Flooded)) else lasting + 1
                if lasting >= _ATTEMPTS_BEFORE_HALT:
                    log.exception("Step %s has halted. Fix the cause, and restart it", self.step.name)
                    self.stopping.wait()
                    raise Stopped from None
                log.warning("Step %s failed, and will try again", self.step.name, exc_info=True)
            else:
                self._errors.pop("batch", None)
                return
        raise Stopped

    def take(self, records: Sequence[Record]) -> None:
        """Return once every record has been handled or set aside as a dead letter."""
        batch = []
        for record in records:
            try:
                batch.append((record, Delivery(record.topic.decode(record.value), record.traceparent)))
            except ValidationError:
                self._set_aside(record, "undecodable")
        if batch:
            self._isolate(batch, _ATTEMPTS)

    def handle(self, deliveries: Sequence[Delivery]) -> None:
        """One attempt, whose failure is the caller's."""
        with self._working():
            if self._runner.handle(self.step, deliveries):
                self._more = True
                self._wake.set()

    def _isolate(self, batch: Sequence[tuple[Record, Delivery]], attempts: int) -> None:
        """Halve a failing batch until the records that cause it stand alone. Transient errors are waited out."""
        errors: list[Exception] = []

        def attempt() -> None:
            while len(errors) < attempts:
                try:
                    return self.handle([delivery for _, delivery in batch])
                except TRANSIENT:
                    raise
                except Exception as error:
                    errors.append(error)
            return None

        self.persist(attempt)
        if len(errors) < attempts:
            return
        if len(batch) == 1:
            last = errors[-1]
            log.error("Step %s cannot handle a record", self.step.name, exc_info=last)
            self._set_aside(batch[0][0], last.cause if isinstance(last, StoreError) else type(last).__name__)
            return
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            self._isolate(half, 1 if len(half) > 1 else _ATTEMPTS)

    def _set_aside(self, record: Record, reason: str) -> None:
        context, name = self.step.context, self.step.name
        place = {"topic": record.topic.name, "partition": record.partition, "offset": record.offset}
        letter = DeadLetterRow.model_validate({"step": name, "reason": reason, "at": context.now(), **place})

        def write() -> None:
            refuse_flood(context.store, name)
            context.store.insert([letter])

        self.persist(write)
        self._runner.metrics.dead_letters.labels(name, reason).inc()

    def record_loss(self, topic: Topic, partition: int, offsets: range) -> None:
        context, name = self.step.context, self.step.name
        log.error("%d records of %s expired before step %s read them", len(offsets), topic.name, name)
        place = f"{topic.name}/{partition}@{offsets.start}"
        loss = DataFault(
            kind="lost", subject=place, reason=f"expired:{name}", count=len(offsets), at=context.now()
        )
        self.persist(lambda: context.store.insert([loss]))
        self._runner.metrics.lost.labels(name, topic.name).inc(len(offsets))

    def tick_until_stopped(
        self, leads: Callable[[], bool], settled_until: Callable[[], datetime | None]
    ) -> None:
        """Tick when the step asks for it and, while this worker leads its group, on the clock.

        A tick that fails is repeated after growing pauses, however far off the next one is.
        """
        interval, failures = self.step.tick_seconds, 0
        while True:
            self._wake.clear()
            if self.stopping.is_set():
                return
            due = interval is not None and (failures or time.monotonic() >= self._next_tick) and leads()
            if not (due or self._more) or (self.writer and self.writer.turn() is None):
                failures = 0  # if it has lost the lead, the work is another's now
                self._errors.pop("tick", None)
                self._wake.wait(min(interval or 1.0, 1.0) if interval or self._more else None)
                continue
            if due and interval:
                self._next_tick = time.monotonic() + interval
            try:
                with self._working():
                    self._more = self._runner.tick(self.step, Tick(self.step.context.now(), settled_until()))
                failures = 0
                self._errors.pop("tick", None)
            except Exception as error:
                log.warning("A tick of step %s failed, and will be repeated", self.step.name, exc_info=True)
                failures += 1
                if failures >= _ATTEMPTS:
                    self._errors["tick"] = error
                self.stopping.wait(_pause_after_tick(failures, error, interval))
            time.sleep(0.001)  # locks are not fair, and a waiting batch must get its turn


def _pause_after_tick(failures: int, error: Exception, interval: float | None) -> float:
    longest = backoff.MAX_PAUSE_SECONDS if isinstance(error, TRANSIENT) else _MAX_LASTING_PAUSE_SECONDS
    return min(
        _FIRST_TICK_PAUSE_SECONDS * 2.0 ** min(failures - 1, 10), longest, max(interval or longest, 1.0)
    )
