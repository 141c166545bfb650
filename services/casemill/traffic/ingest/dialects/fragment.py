"""A record as a fragment: its dialect's reading, and the facts that all dialects name in their own way."""

from collections.abc import Mapping, Sequence
from typing import Any

from casemill.lib.bodies import calls
from casemill.lib.bodies.shapes import Unreadable, as_amount, as_count, as_dict, as_name, as_text, first
from casemill.lib.files.tables import column_name
from casemill.lib.ids import content_hash
from casemill.traffic.ingest.dialects import genai, langfuse, openinference, openllmetry, vercel
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.native import DEFAULT_APP
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.raw import Dialect, Fragment

# In order of precedence. A name without a dot may also be a key of a library's metadata.
_IDS = {
    "request_id": ("casemill.request_id", "request.id", "app.request.id", "request_id"),
    "session_id": ("session.id", "gen_ai.conversation.id", "langfuse.session.id", "session_id", "thread_id"),
    "user_id": ("user.id", "enduser.id", "langfuse.user.id", "gen_ai.user.id", "user_id"),
    "tenant": ("casemill.tenant", "tenant.id", "tenant_id", "tenant"),
    "prompt_version": (
        "gen_ai.prompt.version",
        "llm.prompt_template.version",
        "langfuse.observation.prompt.version",
        "traceloop.prompt.version",
        "prompt.version",
        "prompt_version",
    ),
}
_USAGE = {
    "input_tokens": (
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
    ),
    "output_tokens": (
        "gen_ai.usage.output_tokens",
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
        "ai.usage.cachedInputTokens",
    ),
}
_RESPONSE_MODEL = (
    "gen_ai.response.model",
    "llm.model_name",
    "ai.response.model",
    "langfuse.observation.model.name",
)
_FINISH_REASON = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
_FIRST_CHUNK_SECONDS = ("gen_ai.response.time_to_first_chunk", "gen_ai.client.operation.time_to_first_chunk")
_CHUNK_EVENTS = {
    "First Token Stream Event",
    "gen_ai.content.completion.chunk",
    "llm.content.completion.chunk",
}
_METADATA = (
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "ai.settings.context.",
    "langfuse.trace.metadata.",
    "langfuse.observation.metadata.",
)


def fragment_of(record: Record, kept_attributes: Sequence[str], app: str | None = None) -> Fragment | None:
    """None for a record that adds nothing to a request, such as a database span or an ordinary log line."""
    dialect, found = _read(record)
    if found is None and record.signal == "logs":
        return None
    named = _named_values(record)
    ids = {field: as_name(first(named, *names)) for field, names in _IDS.items()}
    attributes = {name: as_text(named[name]) for name in kept_attributes if named.get(name) is not None}
    tagged = any(ids.values()) or any(name not in record.resource for name in attributes)
    if found is None and record.parent_span_id and not tagged:
        return None
    kind, conversation, own = found or SpanContent("span")
    facts: dict[str, Any] = {}
    if kind == "message":
        facts = {**own, "position": (record.start_ns, 0)}
    elif found:
        facts = {name: as_count(first(record.attributes, *names)) for name, names in _USAGE.items()}
    if kind == "model_call":
        facts |= _call_facts(record)
        facts |= {name: value for name, value in own.items() if facts.get(name) is None}
        if requested := as_name(facts.pop("request_model")):
            facts["model"], attributes["request_model"] = facts["model"] or requested, requested
    if error := _error(record):
        facts["error"], conversation = (
            error[0],
            conversation.model_copy(update={"error_message": error[1] or None}),
        )
    return Fragment(
        kind=kind,
        dialect=dialect,
        app=as_name(record.resource.get("service.name")) or app or DEFAULT_APP,
        trace_id=record.trace_id or _own_trace(record, kind),
        span_id=record.span_id,
        parent_span_id=record.parent_span_id,
        started_at=record.started_at,
        latency_ms=record.latency_ms,
        conversation=conversation,
        attributes=attributes,
        **ids,
        **facts,
    )


def _read(record: Record) -> tuple[Dialect, SpanContent | None]:
    if record.signal == "logs":
        return "genai", genai.read_log(record)
    if vercel.speaks(record):
        return "vercel", vercel.read_span(record)
    if langfuse.speaks(record):
        return "langfuse", langfuse.read_span(record)
    if openinference.speaks(record):
        return "openinference", openinference.read_span(record)
    if openllmetry.speaks(record):
        return "openllmetry", openllmetry.read_span(record)
    # These two follow the conventions, but have their own switches for content.
    dialect: Dialect = (
        "pydantic_ai" if record.scope == "pydantic-ai" else "vercel" if record.scope == "gen_ai" else "genai"
    )
    return dialect, genai.read_span(record)


def _named_values(record: Record) -> Mapping[str, Any]:
    """The resource's attributes, overlaid by the application's metadata and by the record's own."""
    metadata = dict(as_dict(record.attributes.get("metadata")))
    for name, value in record.attributes.items():
        if name.startswith(_METADATA):
            metadata[name.rpartition(".")[2]] = value
    spelled = {column_name(name): value for name, value in metadata.items() if len(name) < 100}
    return {**record.resource, **metadata, **spelled, **record.attributes}


def _call_facts(record: Record) -> dict[str, Any]:
    attributes = record.attributes
    return {
        "model": as_name(first(attributes, *_RESPONSE_MODEL)),
        "request_model": first(attributes, "gen_ai.request.model", "ai.model.id"),
        "response_id": as_name(first(attributes, "gen_ai.response.id", "ai.response.id")),
        "finish_reason": calls.finish_reason(first(attributes, *_FINISH_REASON)),
        "first_token_ms": _first_token_ms(record),
    }


def _first_token_ms(record: Record) -> float | None:
    if (seconds := as_amount(first(record.attributes, *_FIRST_CHUNK_SECONDS))) is not None:
        return seconds * 1000
    if chunks := [event.time_ns for event in record.events if event.name in _CHUNK_EVENTS]:
        return as_amount((min(chunks) - record.start_ns) / 1e6)
    return as_amount(record.attributes.get("ai.response.msToFirstChunk"))


def _error(record: Record) -> tuple[str, str] | None:
    """Its kind and its message. A stack trace is never kept."""
    named = record.attributes.get("error.type")
    if not (record.failed or named or record.attributes.get("langfuse.observation.level") == "ERROR"):
        return None
    raised: Mapping[str, Any] = next(
        (e.attributes for e in reversed(record.events) if e.name == "exception"), {}
    )
    message = as_text(raised.get("exception.message") or record.status_message)
    return calls.error_kind(named or raised.get("exception.type"), message), message


def _own_trace(record: Record, kind: str) -> str:
    """An application may send events without tracing. One that holds a whole call is a request by itself."""
    if kind != "model_call":
        raise Unreadable("it has no trace id, so its message cannot be joined to a model call")
    return content_hash([record.start_ns, as_name(record.attributes.get("gen_ai.response.id"))])[:32]
