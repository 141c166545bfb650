"""Messages in any vendor's form, reduced to OpenAI's chat form.

It reads Chat Completions, Responses API items, GenAI `parts`, Anthropic's blocks, the Vercel AI SDK's
parts and LangChain's serialised messages. They differ in names, and hardly in structure.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from casemill.lib.bodies.media import media_of, without_data_urls
from casemill.lib.bodies.shapes import Unreadable, as_dict, as_list, as_name, as_text, first
from casemill_contracts.chat import FunctionCall, Media, Message, ToolCall

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool")},
    **dict.fromkeys(("human", "customer"), "user"),
    **dict.fromkeys(("ai", "aimessagechunk", "model", "bot", "gpt", "agent", "chatbot"), "assistant"),
    "function": "tool",
}
_CALLS = {"tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call"}
_RESULTS = {
    "tool_call_response",
    "tool-result",
    "tool_result",
    "function_call_output",
    "custom_tool_call_output",
}
_TEXTS = {"", "text", "input_text", "output_text", "refusal"}


def to_messages(items: Any, default_role: str | None = None) -> tuple[Message, ...]:
    """A bare string is one message of the default role."""
    messages: list[Message] = []
    for item in as_list(items):
        if isinstance(item, str) and default_role:
            item = {"content": item}
        if not isinstance(item, dict):
            raise Unreadable("messages: each must be an object with a role and content")
        kind = as_text(item.get("type"))
        if kind in _CALLS or kind in _RESULTS:
            messages += _split({"content": [item]}, "assistant" if kind in _CALLS else "tool")
        elif role := _role(item, kind, default_role):
            messages += _split(as_dict(item.get("data")) or item, role)
    return tuple(_with_parallel_calls_joined(messages))


def _with_parallel_calls_joined(messages: list[Message]) -> Iterator[Message]:
    """The Responses API lists the calls of one turn as separate items, which the chat form does not allow."""
    for calling, run in groupby(messages, lambda message: bool(message.tool_calls)):
        turn = list(run)
        yield from one_reply(turn) if calling else turn


def one_reply(messages: Sequence[Message]) -> tuple[Message, ...]:
    """What a model returned, as one message: its first text, and all of its tool calls."""
    said = [message for message in messages if message.role == "assistant"]
    if len(said) < 2:
        return tuple(said)
    content = next((message.content for message in said if message.content), None)
    calls = tuple(call for message in said for call in message.tool_calls)
    return (said[0].model_copy(update={"content": content, "tool_calls": calls}),)


def _role(item: Mapping[str, Any], kind: str, default: str | None) -> str | None:
    """None for an item that is no message, such as reasoning or a hosted tool's work."""
    named = as_text(first(item, "role", "from")).strip().lower()
    if not named and kind not in ("", "message"):
        return _ROLES.get(kind.lower())
    # OpenAI's stream helper joins the deltas' roles too, and some engines send one in each.
    if role := "assistant" if named.startswith("assistant") else _ROLES.get(named) or default:
        return role
    raise Unreadable("messages: a role must be system, developer, user, assistant or tool")


def _split(item: Mapping[str, Any], role: str) -> Iterator[Message]:
    """Tool results become messages of their own, whichever role carried them."""
    texts: list[str] = []
    media: list[Media] = []
    listed = as_list(first(item, "tool_calls", "function_call"))
    calls = [_tool_call(call) for call in listed if isinstance(call, dict) and call]
    has_results = False
    for part in _parts(first(item, "parts", "contents", "content", "value", "refusal"), role):
        kind = as_text(part.get("type"))
        if kind in _RESULTS:
            has_results = True
            yield _tool_result(part)
        elif kind in _CALLS:
            calls += [] if listed else [_tool_call(part)]
        elif kind in _TEXTS:
            texts.append(without_data_urls(as_text(first(part, "text", "content", "refusal")), media))
        elif found := media_of(part):
            media.append(found)
    content = "\n".join(filter(None, texts))
    if content or calls or media or not has_results:
        yield Message(
            role=role,
            content=content if content or not calls else None,
            # A user's is a person's name or handle, with nothing beside it that redaction could go by.
            name=None if role == "user" else as_name(item.get("name")),
            tool_calls=tuple(calls),
            tool_call_id=as_name(first(item, "tool_call_id", "id")) if role == "tool" else None,
            media=tuple(media),
        )


def _parts(content: Any, role: str) -> list[Mapping[str, Any]]:
    if isinstance(content, list) and (role != "tool" or (content and all(map(_is_part, content)))):
        return [
            as_dict(part.get("message_content")) or part if isinstance(part, dict) else {"text": part}
            for part in content
        ]
    return [content if _is_part(content) else {"text": content}]


def _is_part(value: Any) -> bool:
    """Tells a typed part from a tool's own structured result."""
    if not isinstance(value, dict) or not (kind := as_text(value.get("type"))):
        return False
    if kind in _TEXTS:
        return value.keys() <= {"type", "text", "content", "annotations", "cache_control"}
    return kind in _RESULTS or kind in ("image", "image_url", "input_image")


def _tool_call(call: Mapping[str, Any]) -> ToolCall:
    call = as_dict(call.get("tool_call")) or call
    function = as_dict(call.get("function")) or call
    return ToolCall(
        id=as_name(first(call, "call_id", "toolCallId", "id")) or "",
        function=FunctionCall(
            name=as_name(first(function, "name", "toolName")) or "",
            arguments=without_data_urls(as_text(first(function, "arguments", "args", "input")), []) or "{}",
        ),
    )


def _tool_result(part: Mapping[str, Any]) -> Message:
    result = first(part, "response", "result", "output", "content")
    failed = first(part, "is_error", "isError") is True
    if part["type"] == "tool-result" and isinstance(result, dict) and result.keys() == {"type", "value"}:
        failed, result = as_text(result["type"]).startswith("error"), result["value"]
    media: list[Media] = []
    parts = _parts(result, "tool")
    media += filter(None, map(media_of, parts))
    text = without_data_urls("\n".join(as_text(each["text"]) for each in parts if "text" in each), media)
    return Message(
        role="tool",
        # The chat form has no flag for failure, only this convention.
        content=f"Error: {text}" if failed and not text.lower().startswith("error") else text,
        name=as_name(first(part, "name", "toolName")),
        tool_call_id=as_name(first(part, "call_id", "toolCallId", "tool_use_id", "id")),
        media=tuple(media),
    )


def tool_exchange(name: Any, call_id: Any, arguments: Any, result: Any) -> tuple[Message, ...]:
    """A tool's span as two messages. Without a recorded result it is only the call."""
    call = {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
    answer = {"type": "tool_call_response", "id": call_id, "response": result}
    return to_messages([call] if result is None else [call, answer])
