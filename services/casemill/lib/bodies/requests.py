"""What a model was asked, from the body of a request to any provider or from what a framework logs of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from casemill.lib.bodies import langchain
from casemill.lib.bodies.messages import are_messages, to_messages, unread
from casemill.lib.bodies.parts import are_parts
from casemill.lib.bodies.shapes import as_dict, as_list, as_text, first, is_cut_body, structured, unwrapped
from casemill_contracts.chat import Message

_WRAPPERS = ("body", "params", "request", "kwargs", "modelInput", "inputBodyJson")
_SYSTEM = ("instructions", "system", "systemInstruction", "system_instruction", "system_prompt", "preamble")
_MESSAGES = ("messages", "contents", "input_messages")
_PROMPT = ("input", "prompt", "inputs", "inputText", "message")
_OF_A_BODY = {
    *("model", "modelId", "model_id", "temperature", "max_tokens", "stream", "headers", "instances"),
    *(
        "parameters",
        "inputText",
        "max_gen_len",
        "max_tokens_to_sample",
        "top_p",
        "inferenceConfig",
        "generationConfig",
        *_MESSAGES,
    ),
}
_ONLY_IN_A_BODY = {"instances", "contents", "inputContentType"}


class Asked(NamedTuple):
    messages: tuple[Message, ...] = ()
    tools: Any = None
    body: Mapping[str, Any] = {}
    """Its other fields, such as the model and the parameters."""


def asked(value: Any, *, of_a_model: bool = True) -> Asked:
    """A user may write JSON, so a table's cell is text unless it is plainly a body. A model is given no other."""
    given = unwrapped(structured(value)) if of_a_model else structured(value)
    if given in (None, "", {}, []):
        return Asked()
    if are_messages(given) or (of_a_model and isinstance(given, list) and _holds_messages(given)):
        return _of_list(given)
    if isinstance(given, dict):
        body = next((inner for name in _WRAPPERS if (inner := as_dict(given.get(name)))), given)
        if (found := _of_body(body, of_a_model)).messages:
            return found
        if of_a_model or len(_OF_A_BODY & body.keys()) > 1 or not _ONLY_IN_A_BODY.isdisjoint(body):
            return Asked((unread("user", "body"),), body=body)
    elif isinstance(given, str) and is_cut_body(given, "role|messages|contents|max_tokens"):
        return Asked((unread("user", "body:cut"),))
    elif of_a_model and isinstance(given, list) and not are_parts(given):
        return Asked((unread("user", "body"),))
    return Asked(
        to_messages(
            [{"content": given if are_parts(given) or isinstance(given, str) else as_text(value)}], "user"
        )
    )


def _holds_messages(items: list[Any]) -> bool:
    """Those of them that are not understood are then named."""
    return all(isinstance(item, str) for item in items) or (
        all(isinstance(item, dict) for item in items)
        and any(are_messages([item]) or "parts" in item for item in items)
    )


def _of_list(items: list[Any]) -> Asked:
    """Langfuse's handler for LangChain lists the tools' definitions among the messages."""
    tools = [item["content"] for item in items if _is_definition(item)]
    messages = [item for item in items if not _is_definition(item)] if tools else items
    return Asked(to_messages(messages, "user"), tools or None)


def _is_definition(item: Any) -> bool:
    if not isinstance(item, dict) or item.get("role") != "tool" or item.get("tool_call_id"):
        return False
    tool = item.get("content")
    return isinstance(tool, dict) and (
        tool.get("type") == "function"
        or ("name" in tool and bool(tool.keys() & {"input_schema", "parameters"}))
    )


def _of_body(body: Mapping[str, Any], of_a_model: bool) -> Asked:
    if are_messages([body]):
        return _of_list([body])
    config = as_dict(body.get("config"))
    found = _given(body, of_a_model)
    if found.messages and (system := first({**config, **body}, *_SYSTEM)):
        instructions = {"role": "system", "content": as_dict(system).get("parts") or system}
        found = found._replace(messages=(*to_messages([instructions]), *found.messages))
    tools = first({**as_dict(body.get("toolConfig")), **config, **body}, "tools", "functions")
    return Asked(found.messages, tools or found.tools, body)


def _given(body: Mapping[str, Any], of_a_model: bool) -> Asked:
    if prompts := as_list(body.get("prompts")):
        return _of_list(list(langchain.transcript(prompts[0])))
    history = as_list(body.get("chat_history"))
    given = first(body, *_MESSAGES)
    if given is None and (of_a_model or not _OF_A_BODY.isdisjoint(body) or history):
        given = first(body, *_PROMPT)
    items = structured(given)
    if are_messages([items]):
        items = [items]
    elif isinstance(given, str) and not are_messages(items):
        items = [given]
    elif are_parts(items):
        items = [{"role": "user", "content": items}]
    if not isinstance(items, list) or not (are_messages(items) or _holds_messages(items)):
        return Asked()
    return _of_list([*history, *items] if are_messages(history) else items)
