"""The composition root: the only module that names every service."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from fastapi import FastAPI
from opentelemetry.sdk.trace import TracerProvider
from prometheus_client import CollectorRegistry, Gauge

from casemill.admin.access.service import SERVICE as ACCESS
from casemill.admin.doctor.service import SERVICE as DOCTOR
from casemill.admin.erasure.service import SERVICE as ERASURE
from casemill.console.service import SERVICE as CONSOLE
from casemill.lib.errors import BadInput, CasemillError, Conflict
from casemill.platform.db.connection import Pool
from casemill.platform.db.migrate import migrate
from casemill.platform.db.mutations import cancel_stuck
from casemill.platform.db.store import Store
from casemill.platform.db.table import Row
from casemill.platform.db.times import utc_now
from casemill.platform.runtime.embedded import EmbeddedTransport
from casemill.platform.runtime.folder import private_temporary_files
from casemill.platform.runtime.keys import load_key
from casemill.platform.runtime.routes import health_routes, pipeline_routes
from casemill.platform.runtime.runner import Runner
from casemill.platform.runtime.telemetry import BacklogMetrics, tracer_provider
from casemill.platform.runtime.transport import Transport
from casemill.platform.runtime.worker import Worker
from casemill.platform.service import Service
from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Context, Stage
from casemill.platform.tables.own import PLATFORM_TABLES
from casemill.platform.web.api import build_api
from casemill.platform.writer import Writer
from casemill.privacy.redactor import check_plugins
from casemill.release.gate.service import SERVICE as GATE
from casemill.release.replay.service import SERVICE as REPLAY
from casemill.release.rollout.service import SERVICE as ROLLOUT
from casemill.review.compare.service import SERVICE as COMPARE
from casemill.review.curation.public import CaseRow, keep_text_of_live
from casemill.review.curation.service import SERVICE as CURATION
from casemill.review.judges.service import SERVICE as JUDGES
from casemill.review.labeling.service import SERVICE as LABELING
from casemill.review.quality.service import SERVICE as QUALITY
from casemill.review.sampling.service import SERVICE as SAMPLING
from casemill.traffic.assembly.service import SERVICE as ASSEMBLY
from casemill.traffic.drift.service import SERVICE as DRIFT
from casemill.traffic.ingest.service import SERVICE as INGEST
from casemill.traffic.redaction.service import SERVICE as REDACTION
from casemill.traffic.topics.service import SERVICE as TOPICS
from casemill_contracts.topics import REDACTED

# In the order of the console's menu.
SERVICES = (
    CONSOLE,
    INGEST,
    REDACTION,
    ASSEMBLY,
    TOPICS,
    DRIFT,
    SAMPLING,
    LABELING,
    CURATION,
    JUDGES,
    QUALITY,
    COMPARE,
    REPLAY,
    GATE,
    ROLLOUT,
    ACCESS,
    ERASURE,
    DOCTOR,
)
PROCESSES = {each.name: [each] for each in SERVICES if each.stages or each in (INGEST, CONSOLE)}
"""The services whose steps `casemill service NAME` runs."""
PROCESSES[ASSEMBLY.name] += PROCESSES.pop(TOPICS.name)  # seconds of work a day need no process of their own
TABLES: tuple[type[Row], ...] = (
    *PLATFORM_TABLES,
    *(table for service in SERVICES for table in service.tables),
)
ANSWERS = dict(answer for service in SERVICES for answer in service.answers)
_TRAFFIC = {getattr(route, "path", "") for router in INGEST.routers for route in router.routes}

_CATCH_UP_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Application:
    context: Context
    api: FastAPI
    runner: Runner
    transport: Transport
    stages: Sequence[Stage]

    @property
    def stands_by(self) -> bool:
        """Whether it leaves writing to another console."""
        writer: Writer | None = self.api.state.writer
        return writer is not None and writer.turn() is None

    def catch_up(self) -> None:
        """A server that stopped may have left requests that it had acknowledged and not yet assembled."""
        with suppress(CasemillError):  # the command may be the one that cures it
            if self.runner.settle(_CATCH_UP_SECONDS, through=REDACTED):
                return
        log.warning("Some requests are stored but cannot be listed yet. `casemill doctor` says how many.")


def _parts(service: str | None) -> tuple[Sequence[Service], Sequence[Service]]:
    """The services whose steps a process runs, and those whose routes it serves."""
    if service is None:
        return SERVICES, SERVICES
    if service not in PROCESSES:
        raise BadInput(f"There is no service of that name. Choose one of: {', '.join(sorted(PROCESSES))}.")
    # The console serves the whole API, which makes it the one writer of leases and aliases.
    routes = {CONSOLE.name: SERVICES, INGEST.name: (INGEST,)}
    return PROCESSES[service], routes.get(service, ())


@contextmanager
def open_application(
    settings: Settings,
    *,
    service: str | None = None,
    serving: bool = False,
    now: Callable[[], datetime] = utc_now,
    tracing: TracerProvider | None = None,
) -> Iterator[Application]:
    """Run one service, or all of them. Only while `serving` do timed ticks and listeners run."""
    working, answering = _parts(service)
    check_plugins(settings.privacy.rules, settings.models_dir)
    with ExitStack() as stack:
        if settings.clickhouse.url is None:
            stack.enter_context(private_temporary_files(settings.data_dir))
        store = Store(Pool(settings), TABLES)
        stack.callback(store.close)
        stuck = cancel_stuck(store)  # first, since a migration's ALTER would wait behind them
        migrate(store)
        if CaseRow.table.name in stuck:  # erasure and retention repeat their own mutations
            keep_text_of_live(store)
        context = Context(settings, store, load_key(settings, store), now, CollectorRegistry(), ANSWERS)
        # An embedded store needs no turns, since its folder admits one process.
        writer, leaders, on_kafka = None, {}, bool(settings.kafka.brokers)
        if settings.clickhouse.url and CONSOLE in answering:
            writer = stack.enter_context(_writer(context, CONSOLE.name, lasting=serving or not on_kafka))
        # Entered first, so that a turn is given up only once its steps and their jobs have drained.
        for each in working if settings.clickhouse.url and on_kafka else ():
            if any(step.has_one_leader() for step in each.stages):
                leaders[each.name] = stack.enter_context(_writer(context, each.name, lasting=True))
        tracing = tracing or tracer_provider(service or "embedded")
        stack.callback(tracing.shutdown)
        transport = _transport(context)
        stack.callback(transport.close)
        context.pipeline = runner = Runner(context, transport, tracing.get_tracer("casemill"))
        workers = [
            Worker(step(context), runner, leaders.get(each.name)) for each in working for step in each.stages
        ]
        for worker in workers:
            stack.callback(worker.step.close)
        stack.callback(transport.stop)
        transport.start(workers, timed_ticks=serving)
        for listener in (listener for each in working for listener in each.listeners if serving):
            stack.enter_context(listener(context))
        api = build_api(context, answering, writer, _TRAFFIC)
        api.include_router(health_routes(context, transport, workers))
        for collector in (collector for each in answering for collector in each.collectors):
            context.metrics.register(collector(context))
        if CONSOLE in answering:
            api.include_router(pipeline_routes(context, transport))
            context.metrics.register(BacklogMetrics(transport, now))
        yield Application(context, api, runner, transport, [worker.step for worker in workers])


@contextmanager
def _writer(context: Context, service: str, *, lasting: bool) -> Iterator[Writer]:
    kafka = context.settings.kafka
    with Writer(context.store, service, kafka.session_seconds, lasting=lasting).renewing() as writer:
        context.shared(_leads).labels(service).set_function(lambda: writer.turn() is not None)
        # Without Kafka, events pass through the store, which takes one publisher.
        if not kafka.brokers and not writer.take_unless_in_use() and writer.other:
            raise Conflict(
                f"This ClickHouse database is in use by {writer.other.name}. Without Kafka it admits one "
                "process: set CASEMILL_URL to that one's address."
            )
        if lasting:
            writer.take()
        yield writer


def _leads(context: Context) -> Gauge:
    return Gauge("casemill_leads", "1 for the leader, 0 for a standby.", ["of"], registry=context.metrics)


def _transport(context: Context) -> Transport:
    if context.settings.kafka.brokers is None:
        return EmbeddedTransport(context.store, context.now)
    # Slow to import, and unused when embedded.
    from casemill.platform.runtime.kafka.transport import KafkaTransport

    return KafkaTransport(
        context.settings.kafka, [step for each in SERVICES for step in each.stages], context.now
    )
