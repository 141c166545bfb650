"""Our own spans and metrics. They never hold an exception's message, which can quote text."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from importlib.metadata import version

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from casemill.lib.errors import CasemillError
from casemill.lib.proxies import exempt_loopback
from casemill.platform.runtime.records import Topics


def tracer_provider(service: str) -> TracerProvider:
    """Spans are exported when the standard `OTEL_EXPORTER_OTLP_*` variables name an endpoint."""
    name = os.environ.get("OTEL_SERVICE_NAME", f"casemill-{service}")
    resource = {"service.name": name, "service.namespace": "casemill", "service.version": version("casemill")}
    if not (
        os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    ):
        return TracerProvider(ALWAYS_OFF, shutdown_on_exit=False)  # lineage still gets its trace ids
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    exempt_loopback()
    provider = TracerProvider(resource=Resource.create(resource), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


class StepMetrics:
    """Labels are names of steps, topics and error types, so their number is bounded."""

    def __init__(self, registry: CollectorRegistry) -> None:
        counter, histogram = partial(Counter, registry=registry), partial(Histogram, registry=registry)
        self.events = counter("casemill_step_events", "Events that a step has handled.", ["step"])
        self.rows = counter("casemill_step_rows", "Rows that a step has written.", ["step"])
        self.errors = counter("casemill_step_errors", "Batches and ticks that failed.", ["step"])
        self.seconds = histogram("casemill_step_seconds", "Time for a batch or a tick.", ["step"])
        self.dead_letters = counter("casemill_dead_letters", "Records set aside.", ["step", "reason"])
        self.lost = counter("casemill_lost_records", "Records that expired unread.", ["step", "topic"])


class BacklogMetrics(Collector):
    """Asks the transport at each scrape, so a step that is down still shows its backlog."""

    def __init__(self, transport: Topics, now: Callable[[], datetime]) -> None:
        self._transport, self._now = transport, now

    def collect(self) -> list[GaugeMetricFamily]:
        labels = ["step", "topic"]
        lag = GaugeMetricFamily(
            "casemill_consumer_lag", "Records that a step has yet to read.", labels=labels
        )
        age = GaugeMetricFamily(
            "casemill_oldest_unread_seconds", "The age of the oldest of them.", labels=labels
        )
        with suppress(CasemillError):  # the other metrics are most needed during an outage
            for step, topic, records, oldest in self._transport.backlog():
                lag.add_metric([step, topic], records)
                age.add_metric([step, topic], (self._now() - oldest).total_seconds() if oldest else 0)
        return [lag, age]
