"""The Langfuse SDK's observations."""

from contextlib import suppress
from datetime import timedelta

from casemill.lib.bodies import calls
from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.shapes import as_amount, as_dict, as_list, as_text
from casemill.lib.files.json_text import decoded
from casemill.lib.files.values import moment
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record


def speaks(record: Record) -> bool:
    return "langfuse.observation.type" in record.attributes


def read_span(record: Record) -> SpanContent:
    observation = reading.under(record.attributes, "langfuse.observation.")
    given, returned = reading.arguments_of(observation.get("input")), observation.get("output")
    match as_text(observation["type"]).lower():
        case "generation":
            return _generation(record, given, returned)
        case "tool":
            return reading.tool_call(record.name, None, given, returned)
        case "retriever":
            return reading.retrieval(given, returned, record.attributes.get("index_version"))
    return reading.wrapper(returned)


def _generation(record: Record, given: object, returned: object) -> SpanContent:
    attributes, request = record.attributes, as_dict(given)
    parameters = as_dict(attributes.get("langfuse.observation.model.parameters"))
    prompt = calls.prompt_of(request) or to_messages(_messages_or_text(given), "user")
    return reading.model_call(
        prompt,
        calls.reply_of(as_dict(returned)) or to_messages(_messages_or_text(returned), "assistant"),
        tools=request.get("tools"),
        parameters=request | {name: value for name, value in parameters.items() if value != "Infinity"},
        truncated=reading.is_cut(given),
        facts=calls.usage_of(as_dict(attributes.get("langfuse.observation.usage_details")))
        | {"first_token_ms": _first_token_ms(record)},
    )


def _messages_or_text(value: object) -> list[object]:
    """Applications record whatever they like. What is not a list of messages is one message's text."""
    items = as_list(decoded(value))
    if all(isinstance(item, dict) and item.keys() & {"role", "call_id", "summary"} for item in items):
        return items
    return [as_text(value)]


def _first_token_ms(record: Record) -> float | None:
    began = as_text(record.attributes.get("langfuse.observation.completion_start_time")).strip('"')
    with suppress(ValueError):
        if began and (start := record.started_at):
            return as_amount((moment(began) - start) / timedelta(milliseconds=1))
    return None
