"""OpenLLMetry (Traceloop): its decorators, and the numbered attributes of its earlier model calls."""

from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies import calls
from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.shapes import as_dict, as_text, first
from casemill.lib.files.json_text import decoded, parse_json
from casemill.traffic.ingest.dialects import genai, reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record


def speaks(record: Record) -> bool:
    return any(
        name.startswith(("traceloop.", "llm.request.type", "gen_ai.prompt.0", "gen_ai.completion.0"))
        for name in record.attributes
    )


def read_span(record: Record) -> SpanContent | None:
    attributes = record.attributes
    kind, output = attributes.get("traceloop.span.kind"), _unquoted(attributes.get("traceloop.entity.output"))
    if kind == "tool":
        name = first(attributes, "gen_ai.tool.name", "traceloop.entity.name")
        arguments = reading.arguments_of(attributes.get("traceloop.entity.input"))
        return reading.tool_call(name, attributes.get("gen_ai.tool.call.id"), arguments, output)
    if kind or as_text(attributes.get("llm.request.type")) in ("embedding", "rerank"):
        return reading.wrapper(output)
    prompt, reply = (reading.indexed(attributes, f"gen_ai.{name}.") for name in ("prompt", "completion"))
    if "gen_ai.input.messages" in attributes or not (prompt or reply):
        return genai.read_span(record)
    parameters = reading.under(attributes, "gen_ai.request.") | reading.under(attributes, "llm.")
    return reading.model_call(
        to_messages([_message(each) for each in prompt], "user"),
        to_messages([_message(each) for each in reply], "assistant"),
        tools=reading.indexed(attributes, "llm.request.functions."),
        parameters=parameters,
        truncated=record.dropped > 0 and "gen_ai.request.model" not in attributes,
        facts={"finish_reason": calls.finish_reason(attributes.get("gen_ai.completion.0.finish_reason"))},
    )


def _message(fields: Any) -> Mapping[str, Any]:
    """Content with several parts is recorded as their JSON."""
    message = as_dict(fields)
    parts = decoded(message.get("content"))
    typed = isinstance(parts, list) and all(isinstance(part, dict) and "type" in part for part in parts)
    return message | {"content": parts} if typed and parts and message.get("role") != "tool" else message


def _unquoted(value: Any) -> Any:
    """A function's result is recorded as JSON, even when it is text."""
    try:
        return parse_json(value) if isinstance(value, str) and value.startswith('"') else value
    except ValueError:
        return value
