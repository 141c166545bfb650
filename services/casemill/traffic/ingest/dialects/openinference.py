"""OpenInference (Arize Phoenix)."""

from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies import calls
from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.shapes import as_dict, as_list, as_text, first
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.chat import Message

_HIDDEN = "__REDACTED__"
"""What its `hide_*` settings leave in place of a value."""


def speaks(record: Record) -> bool:
    # The kind is set last, so an SDK that keeps the first attributes may have dropped it.
    return (
        "openinference.span.kind" in record.attributes
        or "llm.input_messages.0.message.role" in record.attributes
    )


def read_span(record: Record) -> SpanContent:
    attributes = {name: value for name, value in record.attributes.items() if value != _HIDDEN}
    given, returned = attributes.get("input.value"), attributes.get("output.value")
    match as_text(attributes.get("openinference.span.kind", "LLM")).upper():
        case "LLM":
            return _model_call(attributes, record.dropped > 0)
        case "TOOL":
            call_id = first(attributes, "tool.id", "tool_call.id")
            if (wrapped := as_dict(returned)).get("type") == "tool":  # LangChain's message around the result
                message = as_dict(wrapped.get("data")) or wrapped
                returned, call_id = message.get("content"), message.get("tool_call_id")
            return reading.tool_call(attributes.get("tool.name") or record.name, call_id, given, returned)
        case "RETRIEVER":
            documents = reading.indexed(attributes, "retrieval.documents.")
            return reading.retrieval(given, documents, attributes.get("index_version"))
        case "RERANKER":
            documents = reading.indexed(attributes, "reranker.output_documents.")
            return reading.retrieval(attributes.get("reranker.query"), documents)
    return reading.wrapper(returned)


def _model_call(attributes: Mapping[str, Any], dropped: bool) -> SpanContent:
    request, response = as_dict(attributes.get("input.value")), as_dict(attributes.get("output.value"))
    prompt = _messages(attributes, "llm.input_messages.", "user")
    reply = _messages(attributes, "llm.output_messages.", "assistant")
    tools = [
        as_dict(as_dict(each).get("tool")).get("json_schema")
        for each in reading.indexed(attributes, "llm.tools.")
    ]
    truncated = dropped or _cut_by_length(attributes)
    # The numbered attributes run into the SDK's limit first. The API's own bodies are one attribute each.
    if (dropped or not prompt) and _is_api_body(request):
        prompt, tools = calls.prompt_of(request), request.get("tools") or tools
        reply = calls.reply_of(response) or reply
        truncated = dropped and not reply
    parameters = as_dict(attributes.get("llm.invocation_parameters")) or request
    return reading.model_call(
        prompt or _plain(attributes, "input", "user"),
        reply or calls.reply_of(response) or _plain(attributes, "output", "assistant"),
        tools=tools or parameters.get("tools"),
        parameters=parameters,
        truncated=truncated,
        facts=calls.facts_of(response) | {"request_model": parameters.get("model")},
    )


def _messages(attributes: Mapping[str, Any], prefix: str, role: str) -> tuple[Message, ...]:
    return to_messages(
        [as_dict(as_dict(each).get("message")) for each in reading.indexed(attributes, prefix)], role
    )


def _is_api_body(request: Mapping[str, Any]) -> bool:
    items = as_list(first(request, "messages", "input", "prompt"))
    return bool(items) and all(isinstance(item, dict | str) for item in items)


def _plain(attributes: Mapping[str, Any], side: str, role: str) -> tuple[Message, ...]:
    text = attributes.get(f"{side}.value")
    is_plain = isinstance(text, str) and text and not text.startswith(("{", "["))
    return to_messages([text], role) if is_plain else ()


def _cut_by_length(attributes: Mapping[str, Any]) -> bool:
    """A cut body gives the SDK's limit away, and a message as long as that was cut too."""
    cut = (
        len(body)
        for name in ("input.value", "output.value")
        if reading.is_cut(body := attributes.get(name, ""))
    )
    limit = next(cut, None)
    if limit is None or attributes.get("input.mime_type") == "text/plain":
        return False
    return any(name.startswith("llm.") and len(as_text(value)) >= limit for name, value in attributes.items())
