"""The pipeline's own routes: health, metrics, settling and dead letters."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from casemill.platform.runtime.transport import Transport
from casemill.platform.runtime.worker import Worker, refuse_flood
from casemill.platform.stage import Context
from casemill.platform.tables import dead_letters
from casemill.platform.tables.dead_letters import DeadLetterRow
from casemill.platform.web.auth import Admin, Anyone, tenant_aware
from casemill.platform.web.responses import JsonLines
from casemill_contracts.api.operations import Alive, DeadLetter, Discarded, Redriven, Settlement
from casemill_contracts.topics import TOPIC_NAMED

_SETTLE_SECONDS = 20.0


def health_routes(context: Context, transport: Transport, workers: Sequence[Worker]) -> APIRouter:
    """What every process answers, without a token."""
    router = APIRouter(tags=["operations"])

    @router.get("/healthz")
    async def alive() -> Alive:
        """The process is running."""
        return Alive()

    @router.get("/readyz")
    def ready() -> Alive:
        """The store and the broker answer, and no step of this process is stuck."""
        context.store.scalar("SELECT 1")
        transport.ping()
        for worker in workers:
            if fault := worker.fault:
                raise fault
        return Alive()

    @router.get("/metrics")
    def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(context.metrics), media_type=CONTENT_TYPE_LATEST)

    return router


def pipeline_routes(context: Context, transport: Transport) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["operations"])
    store = context.store

    @router.post("/settle")
    @tenant_aware
    def settle(caller: Anyone, wait_id: Annotated[str | None, Query(max_length=64)] = None) -> Settlement:
        """Wait up to 20 seconds for everything sent so far to flow through every step.

        Calls with the same `wait_id`, which you make up, wait only for what was sent before the first of them.
        """
        settled = context.pipeline.settle(_SETTLE_SECONDS, key=wait_id)
        backlog = [] if settled else transport.backlog()
        waiting = Counter[str]()
        for each in backlog:
            if each.records:  # its worker may be in another process, and waiting for it would never end
                refuse_flood(store, each.step)
                waiting[each.step] += each.records
        return Settlement(
            settled=settled,
            waiting_for=[f"{step} ({records:,} to go)" for step, records in waiting.items()],
            backlog=waiting,
            dead_letters=dead_letters.count_waiting(store),
        )

    @router.get("/dead-letters")
    def list_dead_letters(caller: Admin) -> JsonLines[DeadLetter]:
        """Records that a step could not handle."""
        return JsonLines[DeadLetter](dead_letters.waiting(store))

    def chosen(caller: Admin, action: str, step: str | None) -> list[DeadLetterRow]:
        caller.audit(f"dead_letters.{action}", [step or "all"])
        return [letter for letter in dead_letters.waiting(store) if step in (None, letter.step)]

    @router.post("/dead-letters/redrive")
    def redrive(caller: Admin, step: str | None = None) -> Redriven:
        """Put dead letters on their topics again."""
        closed = Counter[str]()
        for letter in chosen(caller, "redrive", step):
            found = transport.republish(TOPIC_NAMED[letter.topic], letter.partition, letter.offset)
            state = "redriven" if found else "expired"
            store.insert([letter.model_copy(update={"closed_as": state})])
            closed[state] += 1
        return Redriven(redriven=closed["redriven"], expired=closed["expired"])

    @router.post("/dead-letters/discard")
    def discard(caller: Admin, step: str | None = None) -> Discarded:
        """Give up dead letters."""
        letters = chosen(caller, "discard", step)
        store.insert(letter.model_copy(update={"closed_as": "discarded"}) for letter in letters)
        return Discarded(discarded=len(letters))

    return router
