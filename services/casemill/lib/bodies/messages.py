"""Messages in any vendor's or framework's form, reduced to OpenAI's chat form."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from casemill.lib.bodies import langchain
from casemill.lib.bodies.parts import CALLS, RESULTS, as_failure, cause, is_left_out, read_content, tool_call
from casemill.lib.bodies.repeats import once
from casemill.lib.bodies.shapes import Unreadable, as_dict, as_list, as_name, as_text, first
from casemill_contracts.chat import Media, Message

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool")},
    **dict.fromkeys(("human", "customer"), "user"),
    "tool-response": "user",  # smolagents sends it as that
    **dict.fromkeys(("ai", "aimessagechunk", "model", "bot", "gpt", "agent", "chatbot"), "assistant"),
    **dict.fromkeys(("function", "observation", "ipython", "tool_response"), "tool"),
    **dict.fromkeys(("function_call", "tool_call", "tool-call"), "assistant"),
}
_CONTENT = ("parts", "contents", "content", "blocks", "items", "value", "text", "message", "refusal")
_BESIDE_CONTENT = {
    *("role", "from", "type", "id", "name", "status", "index", "finish_reason", "tool_call_id", "event.name"),
    *(
        "reasoning",
        "reasoning_content",
        "thinking",
        "additional_kwargs",
        "response_metadata",
        "usage_metadata",
    ),
}


def to_messages(items: Any, default_role: str | None = None) -> tuple[Message, ...]:
    """A bare string is one message of the default role."""
    items = langchain.unbatched(as_list(items))
    if len(items) == 1:
        return _read(items[0], default_role)
    messages = [message for item in items for message in once(_read, item, default_role)]
    return tuple(_with_parallel_calls_joined(messages))


def _read(item: Any, default_role: str | None) -> tuple[Message, ...]:
    item = {"content": item} if isinstance(item, str) and default_role else _unwrapped(item)
    if not isinstance(item, dict):
        raise Unreadable("messages: each must be an object with a role and content")
    kind, named = as_text(item.get("type")), as_text(first(item, "role", "from")).strip().lower()
    if kind in CALLS or kind in RESULTS:
        return tuple(_split({"content": [item]}, "assistant" if kind in CALLS else "tool"))
    if named in CALLS and (calls := _written_calls(item)):
        return tuple(_split({"tool_calls": calls}, "assistant"))
    if named or kind in ("", "message") or kind.lower() in _ROLES:
        return tuple(_split(item, _role(named or kind.lower(), default_role)))
    return () if is_left_out(kind) else (unread(default_role or "user", cause("item", kind)),)


def are_messages(value: Any) -> bool:
    """Tells a list of messages from other data."""
    items = langchain.unbatched(value) if isinstance(value, list) else []
    return bool(items) and all(_is_message(_unwrapped(item)) for item in items)


def is_message(item: Mapping[str, Any], role: str) -> bool:
    fields = _unwrapped(item)
    named = as_text(first(fields, "role", "from", "type")).strip().lower()
    return _is_message(fields) and (named in CALLS or named.startswith(role) or _ROLES.get(named) == role)


def unread(role: str, why: str) -> Message:
    """Holds the place of what was not understood."""
    return Message(role=role, unread=(why,))


def one_reply(messages: Sequence[Message]) -> tuple[Message, ...]:
    """What a model returned, as one message: its first text, and all of its tool calls."""
    said = [message for message in messages if message.role == "assistant"]
    if len(said) < 2:
        return tuple(said)
    whole = {
        "content": next((message.content for message in said if message.content), None),
        "tool_calls": tuple(call for message in said for call in message.tool_calls),
        "unread": tuple(dict.fromkeys(why for message in said for why in message.unread)),
    }
    return (said[0].model_copy(update=whole),)


def tool_exchange(name: Any, call_id: Any, arguments: Any, result: Any) -> tuple[Message, ...]:
    """A tool's span as two messages. Without a recorded result it is only the call."""
    call = {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
    answer = {"type": "tool_call_response", "id": call_id, "response": result}
    return to_messages([call] if result is None else [call, answer])


def _unwrapped(item: Any) -> Any:
    if isinstance(item, list) and len(item) == 2 and as_text(item[0]).lower() in _ROLES:
        return {"role": item[0], "content": item[1]}
    return langchain.plain(item) if isinstance(item, dict) and "role" not in item else item


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if "role" in item or "from" in item:
        named = as_text(first(item, "role", "from")).strip().lower()
        return named in _ROLES or ("role" in item and "content" in item)
    kind = as_text(item.get("type")).lower()
    return (kind in _ROLES and "content" in item) or "call_id" in item or is_left_out(kind)


def _written_calls(item: Mapping[str, Any]) -> list[Any]:
    """ShareGPT has a role for calls, whose text is their JSON."""
    calls = as_list(first(item, *_CONTENT))
    return calls if all(isinstance(call, dict) and "name" in call for call in calls) else []


def _with_parallel_calls_joined(messages: list[Message]) -> Iterator[Message]:
    """The Responses API lists the calls of one turn as separate items, which the chat form does not allow."""
    for calling, run in groupby(messages, lambda message: bool(message.tool_calls)):
        turn = list(run)
        yield from one_reply(turn) if calling else turn


def _role(named: str, default: str | None) -> str:
    # OpenAI's stream helper joins the deltas' roles too, and some engines send one in each.
    if role := "assistant" if named.startswith("assistant") else _ROLES.get(named) or default:
        return role
    raise Unreadable("messages: a role must be system, developer, user, assistant or tool")


def _split(item: Mapping[str, Any], role: str) -> Iterator[Message]:
    """Tool results become messages of their own, whichever role carried them."""
    given = first(item, *_CONTENT)
    content = read_content(given, of_tool=role == "tool")
    yield from content.results
    text, extra = content.text, as_dict(item.get("additional_kwargs"))
    calls = content.calls
    listed = first(item, "tool_calls", "toolCalls", "function_call") or first(
        extra, "tool_calls", "function_call"
    )
    if listed:
        calls = [tool_call(call) for call in as_list(listed) if isinstance(call, dict) and call] or calls
    if len(item) > 2:
        content.media += _attached(item)
        content.unread += (why for each in as_list(item.get("unread")) if (why := as_name(each)))
    is_empty = given is None and not (calls or content.media or content.unread)
    if is_empty and any(value for name, value in item.items() if name not in _BESIDE_CONTENT):
        content.unread.append("message")
    if text or calls or content.media or content.unread or not content.results:
        if role == "tool" and item.get("status") == "error":
            text = as_failure(text)
        yield Message(
            role=role,
            content=text if text or not calls else None,
            # A user's is a person's name or handle, with nothing beside it that redaction could go by.
            name=None if role == "user" else as_name(item.get("name")),
            tool_calls=tuple(calls),
            tool_call_id=as_name(first({**extra, **item}, "tool_call_id", "id")) if role == "tool" else None,
            media=tuple(content.media),
            unread=tuple(dict.fromkeys(content.unread)),
        )


def _attached(item: Mapping[str, Any]) -> list[Media]:
    """Ollama's images, and the media of a message that we wrote ourselves."""
    images = [{"type": "image", "data": each} for each in as_list(item.get("images"))]
    own = [each for each in as_list(item.get("media")) if isinstance(each, dict) and "sha256" in each]
    return [*read_content(images).media, *map(Media.model_validate, own)]
