"""The GenAI conventions' events, which hold a call's text: as log records, or on the call's own span."""

from collections.abc import Iterable, Mapping
from typing import Any

from casemill.lib.bodies.calls import finish_reason
from casemill.lib.bodies.parts import parts_in
from casemill.lib.bodies.shapes import as_dict, as_list, as_text, first
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.chat import Conversation

DETAILS = "gen_ai.client.inference.operation.details"
_AS_ATTRIBUTES = (DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion")
_PROMPTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CHOICE = "gen_ai.choice"


def read_message(name: str, record: Record) -> SpanContent | None:
    """A log record with one message of a call."""
    body = _body(record.attributes, record.body)
    if name in _PROMPTS:
        messages = reading.flat_messages([{"role": _PROMPTS[name], **body}], _PROMPTS[name])
        return SpanContent("message", Conversation(messages=messages, history_length=len(messages)))
    if name == _CHOICE and not body.get("index"):
        reply = Conversation(messages=reading.flat_messages([_chosen(body)], "assistant"))
        return SpanContent("message", reply, {"finish_reason": finish_reason(body.get("finish_reason"))})
    return None


def with_events(span: Record) -> Mapping[str, Any]:
    """A span's attributes, as if it had put the content of its events there."""
    attributes = span.attributes
    named = [
        (event.name, _body(event.attributes)) for event in span.events if event.name.startswith("gen_ai.")
    ]
    if "events" in attributes:  # pydantic-ai's first format: the log records, as one attribute
        named += [
            (as_text(each.get("event.name")), each) for each in map(as_dict, as_list(attributes["events"]))
        ]
    return {**_as_attributes(named), **attributes} if named else attributes


def _as_attributes(events: Iterable[tuple[str, Mapping[str, Any]]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    prompt = []
    for name, body in events:
        if name in _AS_ATTRIBUTES:
            found = {**body, **found}
        elif name in _PROMPTS:
            prompt.append({"role": _PROMPTS[name], **body, "content": parts_in(body.get("content"))})
        elif name == _CHOICE and not body.get("index"):
            reply = _chosen(body)
            reply |= {"role": "assistant", "content": parts_in(reply.get("content"))}
            found.setdefault("gen_ai.output.messages", [reply])
            found.setdefault("gen_ai.response.finish_reasons", body.get("finish_reason"))
    return found | ({"gen_ai.input.messages": prompt} if prompt else {})


def _body(attributes: Mapping[str, Any], body: Any = None) -> Mapping[str, Any]:
    """As a span's event, the body's fields are attributes."""
    found = as_dict(first(attributes, "gen_ai.event.content") or body) or attributes
    found = {
        name: value for name, value in found.items() if name not in ("gen_ai.system", "gen_ai.provider.name")
    }
    # Gemini's instrumentation puts the whole message where its content belongs.
    inner = found.get("content")
    return found | {"content": inner["parts"]} if isinstance(inner, dict) and "parts" in inner else found


def _chosen(choice: Mapping[str, Any]) -> dict[str, Any]:
    message = first(choice, "message", "content")
    fields = as_dict(message)
    is_whole = isinstance(message, dict) or not fields.keys().isdisjoint(("role", "content", "tool_calls"))
    return {"tool_calls": choice.get("tool_calls")} | (fields if is_whole else {"content": message})
