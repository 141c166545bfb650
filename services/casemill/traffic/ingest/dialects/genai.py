"""OpenTelemetry's GenAI conventions, current and earlier.

The current Vercel AI SDK, pydantic-ai and recent OpenLLMetry write these too.
"""

from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies.calls import finish_reason
from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.shapes import as_dict, as_list, as_text, first
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.chat import Conversation, Message

_MODEL_OPERATIONS = {"chat", "text_completion", "generate_content", "completion", "responses"}
_DETAILS = "gen_ai.client.inference.operation.details"
_PROMPT_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CHOICE = "gen_ai.choice"
_CONTENT_EVENTS = ("gen_ai.content.prompt", "gen_ai.content.completion")
"""The conventions' first form: a span event for each side of the call."""
_MARKS = ("gen_ai.request.model", "gen_ai.response.model", "gen_ai.input.messages", "gen_ai.output.messages")


def read_span(record: Record) -> SpanContent | None:
    """None for a span that does not follow these conventions."""
    attributes = record.attributes
    operation = as_text(attributes.get("gen_ai.operation.name"))
    if operation == "execute_tool" or (not operation and "gen_ai.tool.name" in attributes):
        return reading.tool_call(
            attributes.get("gen_ai.tool.name") or record.name.removeprefix("execute_tool "),
            attributes.get("gen_ai.tool.call.id"),
            first(attributes, "gen_ai.tool.call.arguments", "tool_arguments"),
            first(attributes, "gen_ai.tool.call.result", "tool_response"),
        )
    if operation == "retrieval":
        return reading.retrieval(
            attributes.get("gen_ai.retrieval.query.text"),
            attributes.get("gen_ai.retrieval.documents"),
            attributes.get("gen_ai.data_source.id"),
        )
    unnamed_call = not operation and first(attributes, *_MARKS) and "embed" not in record.name.lower()
    if operation in _MODEL_OPERATIONS or unnamed_call:
        return model_call(record)
    if record.failed and "pydantic_ai.all_messages" in attributes:  # the failed call's own span has none
        prompt, cut = _prompt(attributes["pydantic_ai.all_messages"], attributes)
        return SpanContent(
            "span", Conversation() if cut else Conversation(messages=prompt, history_length=len(prompt))
        )
    return reading.wrapper(attributes.get("final_result")) if operation else None


def read_log(record: Record) -> SpanContent | None:
    name = record.name or as_text(record.attributes.get("event.name"))
    if name == _DETAILS:
        return model_call(record)
    # As a span's event, the body's fields are attributes.
    body = as_dict(first(record.attributes, "gen_ai.event.content") or record.body) or record.attributes
    if name in _PROMPT_EVENTS:
        messages = to_messages([{"role": _PROMPT_EVENTS[name], **body}], _PROMPT_EVENTS[name])
        return SpanContent("message", Conversation(messages=messages, history_length=len(messages)))
    if name == _CHOICE and not body.get("index"):
        reply = Conversation(messages=to_messages([_chosen(body)], "assistant"))
        return SpanContent("message", reply, {"finish_reason": finish_reason(body.get("finish_reason"))})
    return None


def _chosen(choice: Mapping[str, Any]) -> dict[str, Any]:
    message = choice.get("message")
    return {"tool_calls": choice.get("tool_calls")} | (as_dict(message) or {"content": message})


def model_call(record: Record) -> SpanContent:
    attributes = record.attributes
    for event in record.events:
        if event.name in _CONTENT_EVENTS:
            attributes = {**event.attributes, **attributes}
    given, returned = _content(attributes)
    prompt, prompt_cut = _prompt(given, attributes)
    reply, reply_cut = reading.json_messages(returned, "assistant")
    tools = attributes.get("gen_ai.tool.definitions")
    parameters = reading.under(attributes, "gen_ai.request.")
    parameters["stop"] = parameters.get("stop_sequences")
    if attributes.get("gen_ai.output.type") == "json":
        parameters["response_format"] = {"type": "json_object"}
    # An SDK at its limit drops the oldest attributes, and the prompt is among the first to be set.
    lost = record.dropped > 0 and ("gen_ai.input.messages" not in attributes)
    return reading.model_call(
        prompt,
        reply,
        tools=tools,
        parameters=parameters,
        truncated=lost or prompt_cut or reply_cut or reading.is_cut(tools),
    )


def _prompt(given: Any, attributes: Mapping[str, Any]) -> tuple[tuple[Message, ...], bool]:
    prompt, cut = reading.json_messages(given, "user")
    instructions = attributes.get("gen_ai.system_instructions")
    if instructions and not (prompt and prompt[0].role == "system"):
        prompt = (*to_messages([{"role": "system", "parts": as_list(instructions)}]), *prompt)
    return prompt, cut or reading.is_cut(instructions)


def _content(attributes: Mapping[str, Any]) -> tuple[Any, Any]:
    if "events" in attributes:  # pydantic-ai's first format: the log events, as one attribute
        events = [as_dict(event) for event in as_list(attributes["events"])]
        given = [event for event in events if as_text(event.get("event.name")) in _PROMPT_EVENTS]
        return given, [_chosen(event) for event in events if event.get("event.name") == _CHOICE]
    return (
        first(attributes, "gen_ai.input.messages", "gen_ai.prompt"),
        first(attributes, "gen_ai.output.messages", "gen_ai.completion"),
    )
