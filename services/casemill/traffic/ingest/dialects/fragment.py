"""A record as a fragment: its dialect's reading, and the facts that all dialects name in their own way."""

from collections.abc import Mapping, Sequence
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_name, as_text, first, unquoted
from casemill.lib.files.tables import column_name
from casemill.lib.ids import content_hash
from casemill.traffic.ingest.dialects import facts as common
from casemill.traffic.ingest.dialects import (
    genai,
    langfuse,
    langsmith,
    litellm,
    openinference,
    openllmetry,
    vercel,
)
from casemill.traffic.ingest.dialects.reading import A_RESPONSE, SpanContent, name_of
from casemill.traffic.ingest.native import DEFAULT_APP
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.chat import Conversation
from casemill_contracts.raw import Dialect, Fragment

# In order of precedence. A name without a dot may also be a key of a library's metadata.
_IDS = {
    "request_id": ("casemill.request_id", "request.id", "app.request.id", "request_id"),
    "session_id": (
        "session.id",
        "gen_ai.conversation.id",
        "langfuse.session.id",
        "session_id",
        "thread_id",
        "conversation_id",
    ),
    "user_id": (
        "user.id",
        "enduser.id",
        "langfuse.user.id",
        "gen_ai.user.id",
        "user_id",
        "user_api_key_end_user_id",
        "llm.user",
    ),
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
_METADATA = (
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "ai.settings.context.",
    "langfuse.trace.metadata.",
    "langfuse.observation.metadata.",
    "langsmith.metadata.",
    "metadata.",
    "mastra.metadata.",
)
_ANY_NODE = ("model", "agent", "tools", "call_model", "llm", "chatbot", "assistant")
"""A graph's node goes for the agent, unless its name says nothing."""


def fragment_of(record: Record, kept_attributes: Sequence[str], app: str | None = None) -> Fragment | None:
    """None for a record that adds nothing to a request, such as a database span or an ordinary log line."""
    dialect, found = _read(record)
    if found is None and record.signal == "logs":
        return None
    named = _named_values(record)
    ids = {field: as_name(first(named, *names)) for field, names in _IDS.items()}
    attributes = {name: as_text(named[name]) for name in kept_attributes if named.get(name) is not None}
    tagged = any(ids.values()) or any(name not in record.resource for name in attributes)
    if found is None and (unread := common.unknown_convention(record)):
        found = SpanContent("span", facts={"unread": unread})
    if found is None and record.parent_span_id and not tagged:
        return None
    kind, conversation, own = found or SpanContent("span")
    facts = dict(own)
    if kind == "message":
        facts["position"] = (record.start_ns, 0)
    elif found:
        facts |= common.usage(record)
    if kind == "model_call":
        facts |= common.of_a_call(record)
        if requested := as_name(facts.pop("request_model")):
            facts["model"], attributes["request_model"] = facts.get("model") or requested, requested
        if not conversation.messages:
            facts["unread"] = common.unread_text(record)
    if kind in ("model_call", "tool_call"):
        facts = {"library": as_name(record.scope), "agent": _agent(named)} | facts
    elif kind != "message" and (kind != "span" or not record.parent_span_id):
        facts["name"] = name_of(record.name)
    if error := common.error(record, is_raised=dialect == "langsmith"):
        facts["error"] = error[0]
        conversation = _without_empty_reply(conversation) if kind == "model_call" else conversation
        conversation = conversation.model_copy(update={"error_message": error[1] or None})
    return Fragment(
        kind=kind,
        dialect=dialect,
        app=_app(record.resource) or app or DEFAULT_APP,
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
    if litellm.speaks(record):
        return "genai", litellm.read_span(record)
    if langsmith.speaks(record) and not openinference.speaks(record):
        return "langsmith", langsmith.read_span(record)
    if openinference.speaks(record):
        return "openinference", openinference.read_span(record)
    if "litellm.call_id" not in record.attributes and openllmetry.speaks(record):
        return "openllmetry", openllmetry.read_span(record)
    # These two follow the conventions, but have their own switches for content.
    dialect: Dialect = (
        "pydantic_ai" if record.scope == "pydantic-ai" else "vercel" if record.scope == "gen_ai" else "genai"
    )
    return dialect, genai.read_span(record)


def _app(resource: Mapping[str, Any]) -> str | None:
    """Phoenix's setup names a project, and leaves the service under the SDK's placeholder."""
    service = as_name(resource.get("service.name"))
    is_unnamed = (service or "").startswith("unknown_service")
    return (is_unnamed and as_name(resource.get("openinference.project.name"))) or service


def _named_values(record: Record) -> Mapping[str, Any]:
    """The resource's attributes, overlaid by the application's metadata and by the record's own."""
    metadata = dict(as_dict(record.attributes.get("metadata")))
    for name, value in record.attributes.items():
        if name.startswith(_METADATA):
            metadata[name.rpartition(".")[2]] = unquoted(value) if name.startswith("langfuse.") else value
    spelled = {column_name(name): value for name, value in metadata.items() if len(name) < 100}
    named = {**record.resource, **metadata, **spelled, **record.attributes}
    if as_text(named.get("gen_ai.conversation.id")).startswith(A_RESPONSE):
        del named["gen_ai.conversation.id"]
    return named


def _without_empty_reply(text: Conversation) -> Conversation:
    """Frameworks record an empty reply for a call that failed."""
    said = (each for each in text.messages[text.history_length :] if each.content or each.tool_calls)
    return text.model_copy(update={"messages": (*text.messages[: text.history_length], *said)})


def _agent(named: Mapping[str, Any]) -> str | None:
    node = named.get("langgraph_node")
    own = first(named, "gen_ai.agent.name", "agent.name", "lc_agent_name")
    return as_name(own or (None if node in _ANY_NODE else node))


def _own_trace(record: Record, kind: str) -> str:
    """An application may send events without tracing. One that holds a whole call is a request by itself."""
    if kind != "model_call":
        raise Unreadable("it has no trace id, so its message cannot be joined to a model call")
    return content_hash([record.start_ns, as_name(record.attributes.get("gen_ai.response.id"))])[:32]
