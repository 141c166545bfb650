"""The bookkeeping that every step shares: rows, lineage, spans and metrics."""

import logging
import math
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context as TraceContext
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from casemill.lib.errors import Unavailable
from casemill.platform.runtime.records import Delivery, Topics, group_name
from casemill.platform.runtime.telemetry import StepMetrics
from casemill.platform.stage import PUT_OFF, Backlog, Context, Outcome, Stage, Tick, TopicState
from casemill.platform.tables.lineage import LineageRow
from casemill.platform.tables.unsent import keep_unsent, unsent
from casemill_contracts.base import Event
from casemill_contracts.raw import RawEvent
from casemill_contracts.topics import REDACTED, Topic, topic_of, upstream

log = logging.getLogger(__name__)

_Publish = Callable[[Sequence[Event]], None]
_AWAY_SECONDS = 5.0
"""For this long after a failure, no caller waits for Kafka's timeout again."""
_PROPAGATOR = TraceContextTextMapPropagator()
_MAX_SPAN_LINKS = 128

_MOST_WAITS = 256


@dataclass
class _Wait:
    ends: dict[str, Any] = field(default_factory=dict)
    rest: Sequence[Topic] | None = None
    """The topics that are left, once all is assembled."""


class Runner:
    """Writes rows, then lineage, then publishes, then writes marks.

    The transport commits its position only after all that, and ids are deterministic, so a crash
    at any point repeats work and loses none.
    """

    def __init__(self, context: Context, transport: Topics, tracer: trace.Tracer) -> None:
        self._context = context
        self._transport = transport
        self._tracer = tracer
        self._away_until = -math.inf
        self._waits: Callable[[Hashable], _Wait] = lru_cache(_MOST_WAITS)(lambda key: _Wait())
        self.metrics = StepMetrics(context.metrics)

    def handle(self, step: Stage, deliveries: Sequence[Delivery]) -> bool:
        events = [delivery.event for delivery in deliveries]
        outcome = self._run(
            step.name, step.version, step.span_per_item, lambda: step.handle(events), deliveries
        )
        step.written(outcome)
        self.metrics.events.labels(step.name).inc(len(events))
        return outcome.more

    def tick(self, step: Stage, tick: Tick) -> bool:
        return self._run(step.name, step.version, step.span_per_item, lambda: step.tick(tick)).more

    def commit(self, step: str, outcome: Outcome) -> None:
        """Nothing but its caller would repeat it, so a failure of Kafka must not cut it in half."""
        is_raw = any(isinstance(event, RawEvent) for event in outcome.events)
        self._run(
            step, Stage.version, True, lambda: outcome, publish=None if is_raw else self._publish_or_keep
        )

    def _publish(self, events: Sequence[Event]) -> None:
        carrier: dict[str, str] = {}
        _PROPAGATOR.inject(carrier)
        traceparent = carrier.get("traceparent", "")
        self._transport.publish([Delivery(event, traceparent) for event in events])

    def _publish_or_keep(self, events: Sequence[Event]) -> None:
        if time.monotonic() >= self._away_until:
            try:
                return self._publish(events)
            except Unavailable as error:
                log.warning("Events wait in the store until they can be sent. %s", error)
                self._away_until = time.monotonic() + _AWAY_SECONDS
        return keep_unsent(self._context.store, events, self._context.now())

    def settle(self, timeout: float, through: Topic | None = None, key: Hashable = None) -> bool:
        deadline, topics = time.monotonic() + timeout, upstream(through)
        wait = _Wait() if key is None else self._waits(key)
        if REDACTED not in topics:
            return self._transport.settle(timeout, topics, wait.ends)
        at = topics.index(REDACTED)
        if wait.rest is None:
            self._write("settle", Stage.version, unsent(self._context.store), self._publish)
            if not self._transport.settle(timeout, topics[: at + 1], wait.ends):
                return False
            if put_off := self._context.ask(PUT_OFF)(self._context):
                self._publish(put_off)
                wait.ends.pop(REDACTED.name, None)
            wait.rest = topics[at if put_off else at + 1 :]
        return self._transport.settle(max(deadline - time.monotonic(), timeout / 10), wait.rest, wait.ends)

    def backlog(self) -> list[Backlog]:
        return self._transport.backlog()

    def ping(self) -> None:
        self._transport.ping()

    def topic_states(self) -> dict[Topic, TopicState]:
        return self._transport.topic_states()

    def oversized(self, events: Sequence[Event]) -> list[tuple[Event, str]]:
        return self._transport.oversized(events)

    def _messaging(self, step: str, deliveries: Sequence[Delivery]) -> dict[str, str | int]:
        """Attributes from OpenTelemetry's conventions for messaging."""
        if not deliveries:
            return {}
        kafka = self._context.settings.kafka
        return {
            "messaging.system": "kafka" if kafka.brokers else "casemill.outbox",
            "messaging.operation.type": "process",
            "messaging.operation.name": "process",
            "messaging.destination.name": kafka.prefix + topic_of(deliveries[0].event).name,
            "messaging.consumer.group.name": group_name(kafka.prefix, step),
            "messaging.batch.message_count": len(deliveries),
        }

    def _run(
        self,
        name: str,
        version: str,
        span_per_item: bool,
        work: Callable[[], Outcome],
        deliveries: Sequence[Delivery] = (),
        publish: _Publish | None = None,
    ) -> Outcome:
        # Exceptions are recorded by type alone, because their messages can quote text.
        with (
            self.metrics.seconds.labels(name).time(),
            self._tracer.start_as_current_span(
                name,
                context=TraceContext(),
                kind=trace.SpanKind.CONSUMER if deliveries else trace.SpanKind.INTERNAL,
                links=_links_to_publishers(deliveries),
                attributes={"casemill.step.version": version, **self._messaging(name, deliveries)},
                record_exception=False,
                set_status_on_exception=False,
            ) as span,
        ):
            try:
                outcome = work()
                if span.is_recording():
                    self._trace_items(name, span, outcome, span_per_item)
                self._write(name, version, outcome, publish or self._publish)
                self.metrics.rows.labels(name).inc(len(outcome.rows) + len(outcome.marks))
            except Exception as error:
                span.set_attribute("error.type", type(error).__name__)
                span.set_status(trace.StatusCode.ERROR)
                self.metrics.errors.labels(name).inc()
                raise
        return outcome

    def _trace_items(self, name: str, span: trace.Span, outcome: Outcome, span_per_item: bool) -> None:
        for trace_id, span_id in outcome.source_spans[:_MAX_SPAN_LINKS]:
            span.add_link(trace.SpanContext(int(trace_id, 16), int(span_id, 16), is_remote=True))
        for link in outcome.links if span_per_item else ():
            ids = {
                "request_id": link.request_id,
                "sample_id": link.sample_id,
                f"{link.made.kind}.id": link.made.id,
            }
            attributes = {f"casemill.{key}": value for key, value in ids.items() if value}
            self._tracer.start_span(f"{name} {link.made.kind}", attributes=attributes).end()

    def _write(self, name: str, version: str, outcome: Outcome, publish: _Publish) -> None:
        own = self._context.stamp(name, version)
        lineage = (
            LineageRow(
                made_kind=link.made.kind,
                made_id=link.made.id,
                source_kind=link.source.kind,
                source_id=link.source.id,
                request_id=link.request_id,
                sample_id=link.sample_id,
                trace_key=link.trace_key,
                case_id=link.case_id,
                note=link.note,
                **vars(link.stamp or own),
            )
            for link in outcome.links
        )
        if outcome.links and (erased := self._context.store.barrier.keys()):
            lineage = (
                row.with_hashed_ids(self._context.key) if {row.trace_key, row.sample_id} & erased else row
                for row in lineage
            )
        self._context.store.insert([*outcome.rows, *lineage])
        if outcome.events:
            publish(outcome.events)
        self._context.store.insert(outcome.marks)


def _links_to_publishers(deliveries: Sequence[Delivery]) -> list[trace.Link]:
    parents = islice(dict.fromkeys(delivery.traceparent for delivery in deliveries), _MAX_SPAN_LINKS)
    spans = (trace.get_current_span(_PROPAGATOR.extract({"traceparent": parent})) for parent in parents)
    return [trace.Link(span.get_span_context()) for span in spans if span.get_span_context().is_valid]
