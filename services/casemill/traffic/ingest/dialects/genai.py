"""OpenTelemetry's GenAI conventions, current and earlier, which most frameworks and vendors now write."""

from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies import calls
from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.parts import cause, parts_in
from casemill.lib.bodies.repeats import once
from casemill.lib.bodies.requests import Asked
from casemill.lib.bodies.responses import Answered
from casemill.lib.bodies.shapes import as_dict, as_list, as_text, first
from casemill.traffic.ingest.dialects import events, reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.chat import Conversation, Message

_MODEL_OPERATIONS = {
    *("chat", "text_completion", "generate_content", "completion", "responses", "acompletion", "aresponses"),
    *("chat.completions", "chat.streaming_completions", "text.completions", "text.streaming_completions"),
    *("generate_text", "stream_text", "converse", "call_llm", "messages", "anthropic_messages"),
}
_OTHER_OPERATIONS = (
    "embed",
    "rerank",
    "create_agent",
    "invoke_workflow",
    "execute_event_loop_cycle",
    "chain",
)
_PROMPT = ("gen_ai.input.messages", "gen_ai.prompt", "gcp.vertex.agent.llm_request")
_REPLY = ("gen_ai.output.messages", "gen_ai.completion", "gcp.vertex.agent.llm_response")
_MARKS = ("gen_ai.request.model", "gen_ai.response.model", "gen_ai.latency.e2e", *_PROMPT[:2], *_REPLY[:2])
_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", "gcp.vertex.agent.tool_call_args")
_RESULT = ("gen_ai.tool.call.result", "tool_response", "gcp.vertex.agent.tool_response")
_BLANK = Message(role="user", content="")


def read_span(record: Record) -> SpanContent | None:
    """None for a span that does not follow these conventions."""
    attributes = events.with_events(record)
    operation = as_text(attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type"))
    if operation == "execute_tool" or (not operation and "gen_ai.tool.name" in attributes):
        return _tool_call(record, attributes)
    if operation == "retrieval":
        return reading.retrieval(
            first(attributes, "gen_ai.retrieval.query.text", "gen_ai.prompt"),
            first(attributes, "gen_ai.retrieval.documents", "gen_ai.completion"),
            attributes.get("gen_ai.data_source.id"),
        )
    is_marked = not operation and first(record.attributes, *_MARKS) and "embed" not in record.name.lower()
    if operation in _MODEL_OPERATIONS or is_marked:
        return model_call(record, attributes)
    if operation == "invoke_agent" or "pydantic_ai.all_messages" in attributes:
        return _agent(record, attributes)
    if not operation:
        return None
    if first(attributes, "gen_ai.response.id", "gen_ai.response.finish_reasons") and first(
        attributes, *_REPLY
    ):
        return model_call(record, attributes)  # under a name of its library's own
    is_unknown = "gen_ai.request.model" in attributes and not any(
        map(operation.__contains__, _OTHER_OPERATIONS)
    )
    if is_unknown and first(attributes, *_PROMPT):
        return SpanContent("span", facts={"unread": cause("operation", operation)})
    return reading.wrapper(attributes.get("final_result"))


def read_log(record: Record) -> SpanContent | None:
    name = record.name or as_text(record.attributes.get("event.name"))
    return (
        model_call(record, record.attributes) if name == events.DETAILS else events.read_message(name, record)
    )


def model_call(record: Record, attributes: Mapping[str, Any]) -> SpanContent:
    request, prompt_cut = _asked(first(attributes, *_PROMPT), attributes)
    response, reply_cut = reading.reply_in(first(attributes, *_REPLY))
    if not request.messages and (numbered := reading.indexed(attributes, "gen_ai.prompt.")):
        request = Asked(reading.flat_messages(numbered, "user"))
    if not any(each.content or each.tool_calls for each in response.messages):
        numbered = reading.indexed(attributes, "gen_ai.completion.")[:1]
        response = Answered(reading.flat_messages(numbered, "assistant")) if numbered else response
    if (
        "litellm.call_id" in attributes and _BLANK in request.messages
    ):  # all it leaves of the Responses API's tool items
        request, prompt_cut = (
            request._replace(messages=tuple(m for m in request.messages if m != _BLANK)),
            True,
        )
    tools = attributes.get("gen_ai.tool.definitions") or reading.indexed(attributes, "llm.request.functions.")
    parameters = reading.under(attributes, "llm.") | reading.under(attributes, "gen_ai.request.")
    if attributes.get("gen_ai.output.type") == "json":
        parameters.setdefault("response_format", {"type": "json_object"})
    if (conversation := as_text(attributes.get("gen_ai.conversation.id"))).startswith(reading.A_RESPONSE):
        parameters.setdefault("previous_response_id", conversation)
    if schema := as_dict(parameters.get("structured_output_schema")):
        parameters["response_schema"] = as_dict(schema.get("schema")) or schema
    # An SDK at its limit drops the oldest attributes, and the prompt is among the first to be set.
    is_whole = (
        first(attributes, *_PROMPT) or {"gen_ai.prompt.0.role", "gen_ai.request.model"} <= attributes.keys()
    )
    return reading.model_call(
        request,
        response,
        tools=tools,
        parameters=as_dict(parameters.get("invocation_parameters")) | parameters,
        truncated=(record.dropped > 0 and not is_whole)
        or prompt_cut
        or reply_cut
        or bool(tools and once(reading.is_cut, tools)),
        facts={
            "finish_reason": calls.finish_reason(
                first(attributes, "gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason")
            )
        },
    )


def _asked(given: Any, attributes: Mapping[str, Any]) -> tuple[Asked, bool]:
    request, cut = reading.prompt_in(given)
    instructions, prompt = attributes.get("gen_ai.system_instructions"), request.messages
    if instructions and not (prompt and prompt[0].role == "system"):
        system = to_messages([{"role": "system", "parts": parts_in(instructions)}])
        request = request._replace(messages=(*system, *prompt))
    return request, cut or reading.is_cut(instructions)


def _agent(record: Record, attributes: Mapping[str, Any]) -> SpanContent:
    name = first(attributes, "gen_ai.agent.name", "agent_name") or record.name.partition("invoke_agent ")[2]
    said = reading.reply_in(first(attributes, *_REPLY))[0].messages[-1:]
    output = attributes.get("final_result") or next((each.content for each in said), None)
    found = reading.agent(name, output, attributes.get("gen_ai.tool.definitions"))
    if record.failed and "pydantic_ai.all_messages" in attributes:  # the failed call's own span has none
        request, cut = _asked(attributes["pydantic_ai.all_messages"], attributes)
        prompt: tuple[Message, ...] = () if cut else request.messages
        return found._replace(conversation=Conversation(messages=prompt, history_length=len(prompt)))
    return found


def _tool_call(record: Record, attributes: Mapping[str, Any]) -> SpanContent:
    name = attributes.get("gen_ai.tool.name") or record.name.removeprefix("execute_tool ")
    if name == "(merged tools)":  # Google's ADK sums up parallel calls
        return reading.wrapper()
    arguments, result = (
        first(attributes, *_ARGUMENTS, "gen_ai.prompt"),
        first(attributes, *_RESULT, "gen_ai.completion"),
    )
    # Strands gives the two as the events of a chat.
    given, returned = (as_list(attributes.get(side))[:1] for side in (_PROMPT[0], _REPLY[0]))
    found = reading.tool_call(
        name,
        attributes.get("gen_ai.tool.call.id"),
        arguments or next((as_dict(each).get("content") for each in given), None),
        next((as_dict(each).get("content") for each in returned), None) if result is None else result,
        first(attributes, "gen_ai.tool.json_schema"),
    )
    return (
        found._replace(facts={"error": "error"}) if attributes.get("gen_ai.tool.status") == "error" else found
    )
