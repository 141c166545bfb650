"""Recording draws, and making those that belong to no frame."""

from collections.abc import Iterable, Sequence
from typing import Any

from casemill.lib.ids import derive_id
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.review.sampling.candidates import with_text
from casemill.review.sampling.signals import signals_of
from casemill.review.sampling.tables.draws import DrawRow, drawn_as
from casemill.traffic.assembly.public import RequestRow
from casemill_contracts.dimensions import FIELDS
from casemill_contracts.events.samples import Purpose, SampleDrawn


def draw_id(sample_id: str, purpose: Purpose, source_id: str) -> str:
    return derive_id("drw", sample_id, purpose, source_id)


def facts_of(request: RequestRow) -> dict[str, Any]:
    """What a draw copies from its request."""
    copied = request.model_dump(include={"request_id", "trace_key", "started_at", *FIELDS})
    version = request.version if request.trace_id else 0
    return copied | {"tools": tuple(sorted(set(request.tools))), "trace_version": version}


def with_traces(context: Context, draws: Iterable[DrawRow], requests: Iterable[RequestRow]) -> list[DrawRow]:
    """New draws as their traces stand: one that is running waits, and one drawn before keeps its sample."""
    traces = {request.trace_key: request for request in requests if request.trace_id}
    earlier, placed = drawn_as(context.store.unfiltered, traces), []
    for draw in draws:
        if request := traces.get(draw.trace_key):
            sample_id = earlier.get(draw.trace_key, draw.sample_id)
            changes = {
                "sample_id": sample_id,
                "draw_id": draw_id(sample_id, draw.purpose, draw.source_id),
                "waiting": request.running(draw.drawn_at, context.settings.grace),
            }
            draw = draw.model_copy(update=facts_of(request) | changes)
        placed.append(draw)
    return placed


def to_deep_pass(draw: DrawRow, *, refresh: bool = False) -> SampleDrawn:
    return SampleDrawn(**draw.model_dump(include=set(SampleDrawn.model_fields)), refresh=refresh)


def record(draws: Iterable[DrawRow]) -> Outcome:
    """The rows, lineage and events that send draws on to the deep pass."""
    outcome = Outcome()
    for draw in draws:
        outcome.rows.append(draw)
        if not draw.waiting:
            outcome.events.append(to_deep_pass(draw))
        sources = [Ref("request", draw.trace_key)]
        if draw.source_kind not in ("person", "filter"):
            sources.append(Ref(draw.source_kind, draw.source_id))
        ids = (draw.request_id, draw.sample_id, draw.trace_key)
        outcome.links += [Link(Ref("draw", draw.draw_id), each, *ids, note=draw.stratum) for each in sources]
    return outcome


def outside_frames(
    context: Context,
    requests: Sequence[RequestRow],
    purpose: Purpose,
    source: Ref,
    probability: float | None = None,
) -> list[DrawRow]:
    """A draw for each of the requests that has text to read. None of them enters the estimate."""
    kept = with_text(context.store.unfiltered, (request.trace_key for request in requests))
    signals = signals_of(context, kept)
    now = context.now()
    draws = [
        DrawRow(
            **facts_of(request),
            sample_id=request.sample_id,
            draw_id=draw_id(request.sample_id, purpose, source.id),
            purpose=purpose,
            source_kind=source.kind,
            source_id=source.id,
            stratum=purpose,
            signals=tuple(signals.get(request.trace_key, ())),
            inclusion_probability=probability,
            drawn_at=now,
        )
        for request in requests
        if request.trace_key in kept and request.unreplayable != "no_content"
    ]
    return with_traces(context, draws, requests)
