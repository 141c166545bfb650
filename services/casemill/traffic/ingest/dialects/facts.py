"""The facts of a span that every convention has, each under names of its own."""

import re
from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies import calls
from casemill.lib.bodies.parts import cause
from casemill.lib.bodies.shapes import as_amount, as_dict, as_name, as_text, first
from casemill.lib.bodies.usage import usage_of
from casemill.traffic.ingest.otlp.record import Record

_USAGE = ("gen_ai.usage.", "llm.token_count.", "ai.usage.", "llm.usage.")
_COST = (
    "gen_ai.usage.cost",
    "gen_ai.cost.total_cost",
    "llm.cost.total",
    "operation.cost",
    "gen_ai.usage.total_cost",
)
_NAMES = {
    "model": (
        "gen_ai.response.model",
        "llm.model_name",
        "ai.response.model",
        "langfuse.observation.model.name",
    ),
    "request_model": ("gen_ai.request.model", "llm.request.model_name", "ai.model.id"),
    "response_id": ("gen_ai.response.id", "ai.response.id", "gen_ai.request.id"),
    "service_tier": (
        "openai.response.service_tier",
        "gen_ai.openai.response.service_tier",
        "gen_ai.request.service_tier",
    ),
    "provider": ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system", "ai.model.provider"),
}
_FINISH_REASON = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
_FIRST_CHUNK_SECONDS = (
    "gen_ai.response.time_to_first_chunk",
    "gen_ai.client.operation.time_to_first_chunk",
    "gen_ai.latency.time_to_first_token",
)
_FIRST_CHUNK_MS = ("ai.response.msToFirstChunk", "gen_ai.server.time_to_first_token")
_CHUNK_EVENTS = {
    "First Token Stream Event",
    "gen_ai.content.completion.chunk",
    "llm.content.completion.chunk",
    "new_token",
}
_PAUSE = re.compile(r"\b(?:GraphInterrupt|NodeInterrupt|GraphBubbleUp|ParentCommand|WaitingForEvent)\b")
"""Frameworks raise these to wait for a person, or to pass control on."""
_IN_WORDS = {"timed out": "Timeout", "timeout": "Timeout", "connection error": "ConnectionError"}
_TEXT_NAME = re.compile(
    r"(?:^|[._])(?:prompts?|messages?|completions?|inputs?|outputs?|request|response)(?:[._](?:\d.*|value|body|text|content|json))?$"
)
_OF_A_MODEL = re.compile(r"llm|gen_?ai|prompt|completion|(?:^|[._])(?:model|tokens?)(?:$|[._])")
_NO_TEXT = ("", "{}", "[]", "null", "__REDACTED__", "[REDACTED]")


def usage(record: Record) -> dict[str, Any]:
    """Senders write a cost of 0 for a model that they cannot price."""
    attributes = record.attributes
    counts = {name.split(".", 2)[2]: value for name, value in attributes.items() if name.startswith(_USAGE)}
    found: dict[str, Any] = usage_of(counts, inclusive=True) if counts else {}
    if whole := first(attributes, "metadata.usage_object", "langsmith.metadata.usage_metadata"):
        found = usage_of(as_dict(whole)) | found
    cost = as_amount(first(attributes, *_COST))
    return (
        found | {"cost_usd": cost} if cost or (cost == 0 and attributes.get("litellm.cache_hit")) else found
    )


def of_a_call(record: Record) -> dict[str, Any]:
    """Those that the span gives."""
    found: dict[str, Any] = {
        field: as_name(first(record.attributes, *names)) for field, names in _NAMES.items()
    }
    found["finish_reason"] = calls.finish_reason(first(record.attributes, *_FINISH_REASON))
    found["first_token_ms"] = _first_token_ms(record)
    return {name: value for name, value in found.items() if value is not None}


def _first_token_ms(record: Record) -> float | None:
    if (seconds := as_amount(first(record.attributes, *_FIRST_CHUNK_SECONDS))) is not None:
        return seconds * 1000
    if chunks := [event.time_ns for event in record.events if event.name in _CHUNK_EVENTS]:
        return as_amount((min(chunks) - record.start_ns) / 1e6)
    return as_amount(first(record.attributes, *_FIRST_CHUNK_MS))


def error(record: Record, *, is_raised: bool) -> tuple[str, str] | None:
    """Its kind and its message, and never a stack trace. With `is_raised`, an exception's event is enough."""
    attributes = record.attributes
    named = attributes.get("error.type")
    raised: Mapping[str, Any] = next(
        (e.attributes for e in reversed(record.events) if e.name == "exception"), {}
    )
    if not (
        record.failed
        or named
        or attributes.get("langfuse.observation.level") == "ERROR"
        or (is_raised and raised)
    ):
        return None
    status = record.status_message or as_text(attributes.get("langfuse.observation.status_message"))
    message = (
        as_text(raised.get("exception.message") or status).partition("Traceback (most recent call")[0].strip()
    )
    kind = named or raised.get("exception.type")
    if _PAUSE.search(f"{as_text(kind)} {status[:100]} {message[:100]}"):
        return None
    found = calls.error_kind(None if kind == "Exception" else kind, message)
    in_words = (
        name for words, name in _IN_WORDS.items() if found == "error" and words in message[:200].lower()
    )
    return next(in_words, found), message


def unread_text(record: Record) -> str | None:
    """Names an attribute that seems to hold a call's text, for a span in which none was found."""
    for name, value in record.attributes.items():
        if (
            _TEXT_NAME.search(name[-100:])
            and isinstance(value, str | list | dict)
            and value
            and value not in _NO_TEXT
        ):
            return cause("attribute", re.sub(r"\.\d.*", "", name))
    return None


def unknown_convention(record: Record) -> str | None:
    """For a span that seems to be a model call, and follows no convention that we know."""
    return unread_text(record) if any(_OF_A_MODEL.search(name[:100]) for name in record.attributes) else None
