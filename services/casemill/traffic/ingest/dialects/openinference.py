"""OpenInference (Arize Phoenix)."""

import re
from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies.messages import one_reply, to_messages
from casemill.lib.bodies.requests import Asked
from casemill.lib.bodies.shapes import as_dict, as_list, as_text, first, structured
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.dialects.reading import SpanContent
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.chat import Message

_CURRENT_AGENT = re.compile(r"current_agent_name='([^']{1,100})'")
_AGENT_SPAN = re.compile(r"([\w -]+)\.(?:a?run|.*\.execute)", re.DOTALL)
"""Spans are named for the agent and its method, or by CrewAI's listener for the agent and its task."""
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
        case "LLM" if not _is_helper(record):
            return _model_call(attributes, record.dropped > 0)
        case "TOOL" if "tool.name" in attributes or not record.name.startswith("handoff"):
            name, call_id = (
                attributes.get("tool.name") or record.name,
                first(attributes, "tool.id", "tool_call.id"),
            )
            schema = as_dict(attributes.get("tool.parameters"))
            return reading.tool_call(
                name, call_id, given, returned, schema if "properties" in schema else None
            )
        case "RETRIEVER":
            documents = reading.indexed(attributes, "retrieval.documents.")
            return reading.retrieval(given, documents, attributes.get("index_version"))
        case "RERANKER":
            documents = reading.indexed(attributes, "reranker.output_documents.")
            return reading.retrieval(attributes.get("reranker.query"), documents)
        case "AGENT":
            name = first(attributes, "agent.name", "gen_ai.agent.name", "graph.node.id")
            own = _AGENT_SPAN.fullmatch(record.name)
            return reading.agent(name or reading.name_of(own[1] if own else record.name), returned)
        case "CHAIN" if record.name.endswith(".run_agent_step"):  # LlamaIndex names its agent nowhere else
            named = _CURRENT_AGENT.search(f"{as_text(returned)[-1000:]} {as_text(given)[-1000:]}")
            return reading.agent(named and named[1])
    return reading.wrapper(returned)


def _is_helper(record: Record) -> bool:
    """LlamaIndex marks every method of a model's class as a call, also those that only prepare one."""
    return record.name.rpartition(".")[2].startswith("_") and not any(
        name.startswith(("llm.token_count.", "llm.input_messages.", "llm.output_messages."))
        for name in record.attributes
    )


def _model_call(attributes: Mapping[str, Any], dropped: bool) -> SpanContent:
    given = attributes.get("input.value")
    prompt = _messages(attributes, "llm.input_messages.", "user") or to_messages(_prompts(attributes), "user")
    reply = _messages(attributes, "llm.output_messages.", "assistant")
    tools: Any = [
        as_dict(as_dict(each).get("tool")).get("json_schema")
        for each in reading.indexed(attributes, "llm.tools.")
    ] or _unprinted(structured(attributes.get("llm.tools")), 6)
    parameters = as_dict(attributes.get("llm.invocation_parameters"))
    response = reading.reply_in(attributes.get("output.value"))[0]
    request, truncated = Asked(prompt), dropped or _cut_by_length(attributes)
    # The numbered attributes run into the SDK's limit first, and do not say that a tool failed.
    if dropped or not prompt or '"is_error": true' in as_text(given):
        whole, cut = reading.prompt_in(given)
        if not (prompt and (cut or not _understood(whole.messages))):
            request, tools = whole, whole.tools or tools
            reply = response.messages if _understood(response.messages) and dropped else reply
            truncated = cut or (dropped and not (reply and whole.messages))
    elif not parameters:
        parameters = as_dict(given)
    if reply:
        response = response._replace(messages=one_reply(reply), error=None)
    return reading.model_call(request, response, tools=tools, parameters=parameters, truncated=truncated)


def _unprinted(value: Any, depth: int) -> Any:
    """CrewAI's listener writes whatever is nested deeper than a few levels as Python prints it."""
    if isinstance(value, str):
        return value[1:-1] if value[:1] == value[-1:] == "'" else structured(value)
    if isinstance(value, list) and depth:
        return [_unprinted(each, depth - 1) for each in value]
    if isinstance(value, dict) and depth:
        return {name: _unprinted(each, depth - 1) for name, each in value.items()}
    return value


def _understood(messages: tuple[Message, ...]) -> bool:
    return bool(messages) and not any(each.unread for each in messages)


def _messages(attributes: Mapping[str, Any], prefix: str, role: str) -> tuple[Message, ...]:
    return reading.indexed_messages(attributes, prefix, "message", role)


def _prompts(attributes: Mapping[str, Any]) -> list[Any]:
    """Those of a model that completes text."""
    return as_list(first(attributes, "llm.prompts.0.prompt.text", "llm.prompts"))[:1]


def _cut_by_length(attributes: Mapping[str, Any]) -> bool:
    """A cut body gives the SDK's limit away, and a message as long as that was cut too."""
    if attributes.get("input.mime_type") == "text/plain":
        return False
    texts = (
        value for name, value in attributes.items() if isinstance(value, str) and name.startswith("llm.")
    )
    longest = max(map(len, texts), default=0)
    bodies = (as_text(attributes.get(name)) for name in ("input.value", "output.value"))
    return any(len(body) <= longest and reading.is_cut(body) for body in bodies)  # parsing one takes long
