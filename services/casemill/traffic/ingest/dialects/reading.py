"""What every dialect's reader returns, and the pieces that they share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from casemill.lib.bodies import calls, langchain
from casemill.lib.bodies.messages import one_reply, to_messages, tool_exchange
from casemill.lib.bodies.parts import as_failure, parts_in
from casemill.lib.bodies.repeats import once
from casemill.lib.bodies.requests import Asked, asked
from casemill.lib.bodies.responses import Answered, answered
from casemill.lib.bodies.shapes import Unreadable, as_dict, as_list, as_name, as_text, structured
from casemill.lib.text.labels import is_label
from casemill_contracts.chat import Conversation, Message

A_RESPONSE = "resp_"
"""Begins the id of a response, which Microsoft's Agent Framework gives as the conversation's."""

_MAX_PATH = 16
_OPENS_JSON = re.compile(r"""\[*\s*\{\s*["']|\[+\s*\{?$""")
_OPENS_A_REPLY = re.compile(r"""\[?\s*\{\s*["'](?:role|parts|id|choices|generations|candidates)["']""")


class SpanContent(NamedTuple):
    kind: Literal["model_call", "message", "tool_call", "retrieval", "agent", "trace", "span"]
    conversation: Conversation = Conversation()
    facts: Mapping[str, Any] = {}
    """A fragment's fields that only this dialect knows where to find. The common attributes go first."""


def model_call(
    request: Asked,
    response: Answered,
    *,
    tools: Any = None,
    parameters: Mapping[str, Any] = {},
    truncated: bool = False,
    facts: Mapping[str, Any] = {},
) -> SpanContent:
    """`tools`, `parameters` and `facts` are what the convention says beside the two bodies."""
    given = {**request.body, **{name: value for name, value in parameters.items() if value is not None}}
    reply = one_reply([each for each in response.messages if each.role == "assistant"][-1:])
    conversation = Conversation(
        messages=(*request.messages, *reply),
        history_length=len(request.messages),
        parameters=calls.to_parameters(given),
        error_message=response.error,
    )
    if declared := calls.to_tools(tools or request.tools or given.get("tools")):
        conversation = conversation.model_copy(
            update={"tools": declared}
        )  # so that a batch's calls share them
    previous = as_name(given.get("previous_response_id") or given.get("previous_response.id"))
    own = {
        "missing": "truncated"
        if truncated
        else "remote_history"
        if previous or given.get("conversation")
        else None,
        "previous_response_id": previous,
        "request_model": given.get("model") or given.get("model_name") or given.get("modelId"),
        "error": response.error and calls.error_kind(response.error),
    }
    said = {name: value for name, value in facts.items() if value is not None}
    return SpanContent("model_call", conversation, {**response.facts, **own, **said})


def call_of_bodies(given: Any, returned: Any, *, truncated: bool = False, **beside: Any) -> SpanContent:
    """For a convention that records each side of a call as one value, whatever the application passed."""
    (request, prompt_cut), (response, reply_cut) = prompt_in(given), reply_in(returned)
    return model_call(request, response, truncated=truncated or prompt_cut or reply_cut, **beside)


def prompt_in(value: Any) -> tuple[Asked, bool]:
    """What an attribute says was asked, and whether a limit on its length cut that short."""
    if is_cut(whole := structured(value)):
        return Asked(_remains(whole, "user")), True
    return asked(whole), False


def reply_in(value: Any) -> tuple[Answered, bool]:
    """A model's own JSON may well be unfinished, so only the start of a body counts as cut."""
    if isinstance(value, str) and _OPENS_A_REPLY.match(value) and is_cut(whole := structured(value)):
        return Answered(_remains(whole, "assistant")), True
    return Answered() if value == "{}" else answered(value), False


def _remains(cut: str, role: str) -> tuple[Message, ...]:
    try:
        start = from_json(cut, allow_partial=True)
        messages = to_messages(start, role) if isinstance(start, list) else asked(start).messages
    except (ValueError, Unreadable):
        return ()
    return tuple(message for message in messages if message.content)


def is_cut(value: Any) -> bool:
    """Whether an attribute that should hold JSON holds only its beginning."""
    return isinstance(value, str) and bool(_OPENS_JSON.match(value)) and isinstance(structured(value), str)


def flat_messages(items: Sequence[Any], role: str) -> tuple[Message, ...]:
    """From attributes or events that hold each message's content as one string."""
    return to_messages(list(map(_in_parts, items)), role)


def _in_parts(message: Any) -> dict[str, Any]:
    fields = as_dict(message)
    return fields | {"content": parts_in(fields.get("content"))}


def tool_call(name: Any, call_id: Any, arguments: Any, result: Any, schema: Any = None) -> SpanContent:
    """LangChain records the message around a result, and LlamaIndex a result's blocks."""
    fields = as_dict(result)
    fields = as_dict(fields["output"]) if fields.keys() == {"output"} else fields
    if (message := langchain.plain(fields)).get("type") == "tool" and "content" in message:
        result, call_id = message["content"], call_id or message.get("tool_call_id")
        result = as_failure(as_text(result)) if message.get("status") == "error" else result
    elif {"tool_name", "raw_output"} <= fields.keys():
        result = as_failure(as_text(fields["raw_output"])) if fields.get("is_error") else fields["raw_output"]
    messages = tool_exchange(name, call_id, arguments_of(arguments), parts_in(result))
    declared = calls.to_tools([{"name": name, "parameters": schema}]) if schema else ()
    return SpanContent("tool_call", Conversation(messages=messages, tools=declared))


def retrieval(query: Any, documents: Any, index_version: Any = None) -> SpanContent:
    return SpanContent(
        "retrieval", Conversation(retrievals=(calls.to_retrieval(query, documents, index_version),))
    )


def wrapper(output: Any = None) -> SpanContent:
    """A chain's span. What it returned tells the answer from a guard's or a router's reply."""
    if isinstance(output, str) and output and output[0] not in "{[":
        return SpanContent("span", Conversation(messages=to_messages([output], "assistant")))
    return SpanContent("span")


def name_of(span_name: str) -> str | None:
    """Some libraries put the user's question into a span's name, and a step's facts must hold no text."""
    return span_name if len(words := span_name.split()) <= 2 and all(map(is_label, words)) else None


def agent(name: Any, output: Any = None, tools: Any = None) -> SpanContent:
    """Some libraries list the tools only here, and not on each of the agent's calls."""
    conversation = wrapper(output).conversation.model_copy(update={"tools": calls.to_tools(tools)})
    return SpanContent("agent", conversation, {"agent": as_name(name)})


def indexed(attributes: Mapping[str, Any], prefix: str) -> list[Any]:
    """A list that was flattened into attributes such as `PREFIX0.role` and `PREFIX0.tool_calls.1.id`."""
    return [_item(fields) for fields in _by_number(attributes, prefix)]


def indexed_messages(attributes: Mapping[str, Any], prefix: str, key: str, role: str) -> tuple[Message, ...]:
    """Those under `key` in each item of such a list. What every call repeats is put together only once."""
    items = [once(_flat_message, fields, key) for fields in _by_number(attributes, prefix)]
    return to_messages(items, role)


def _flat_message(fields: Mapping[str, Any], key: str) -> dict[str, Any]:
    return _in_parts(as_dict(_item(fields)).get(key))


def _by_number(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Each item's attributes, named by what follows its number."""
    items: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in attributes.items():
        if name.startswith(prefix):
            number, dot, rest = name.removeprefix(prefix).partition(".")
            items[number][dot + rest] = value
    return [items[number] for number in _numbers(items)]


def _item(fields: Mapping[str, Any]) -> Any:
    tree: dict[str, Any] = {}
    for name, value in fields.items():
        *path, leaf = name.split(".", _MAX_PATH)
        node = tree
        for step in path:
            if not isinstance(node.get(step), _Branch):
                node[step] = _Branch()
            node = node[step]
        node[leaf] = value
    return _listed(tree[""])


class _Branch(dict[str, Any]):
    """Told apart from an attribute whose own value is a map."""


def _numbers(keys: Iterable[str]) -> list[str]:
    return sorted(sorted(filter(str.isdecimal, keys)), key=len)


def _listed(node: Any) -> Any:
    if not isinstance(node, _Branch):
        return node
    if all(map(str.isdecimal, node)):
        return [_listed(node[key]) for key in _numbers(node)]
    return {key: _listed(value) for key, value in node.items()}


def under(attributes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name[len(prefix) :]: value for name, value in attributes.items() if name.startswith(prefix)}


def arguments_of(recorded: Any) -> Any:
    """A decorator records a function's input as `args` and `kwargs`."""
    fields = as_dict(recorded)
    if "kwargs" not in fields or not fields.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return recorded
    return fields["kwargs"] or next(iter(as_list(fields.get("args"))), None)
