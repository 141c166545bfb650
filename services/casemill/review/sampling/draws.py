"""Recording draws, and making those that belong to no frame."""

from collections.abc import Iterable, Sequence

from casemill.lib.ids import derive_id
from casemill.platform.step import Context, Link, Outcome, Ref
from casemill.review.sampling.candidates import with_text
from casemill.review.sampling.signals import signals_of
from casemill.review.sampling.tables.draws import DrawRow
from casemill.traffic.assembly.public import RequestRow
from casemill_contracts.dimensions import FIELDS
from casemill_contracts.events.samples import Purpose, SampleDrawn

_FACTS = {"sample_id", "request_id", "trace_key", *FIELDS}


def draw_id(sample_id: str, purpose: Purpose, source_id: str) -> str:
    return derive_id("drw", sample_id, purpose, source_id)


def record(draws: Iterable[DrawRow]) -> Outcome:
    """The rows, lineage and events that send draws on to the deep pass."""
    outcome = Outcome()
    for draw in draws:
        outcome.rows.append(draw)
        outcome.events.append(SampleDrawn(**draw.model_dump(include=set(SampleDrawn.model_fields))))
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
    kept = with_text(context.store, (request.trace_key for request in requests))
    signals = signals_of(context.store, context.settings.sampling, kept)
    now = context.now()
    return [
        DrawRow(
            **request.model_dump(include=_FACTS),
            draw_id=draw_id(request.sample_id, purpose, source.id),
            purpose=purpose,
            source_kind=source.kind,
            source_id=source.id,
            stratum=purpose,
            signals=tuple(signals.get(request.trace_key, ())),
            inclusion_probability=probability,
            tools=tuple(sorted(set(request.tools))),
            started_at=request.started_at,
            drawn_at=now,
        )
        for request in requests
        if request.trace_key in kept and request.unreplayable != "no_content"
    ]
