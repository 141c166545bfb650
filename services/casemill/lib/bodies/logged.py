"""A record whose call was logged as `system`, `prompt`, `response` and `usage`, in the native fields."""

from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies import calls
from casemill.lib.bodies.messages import are_messages
from casemill.lib.bodies.requests import asked
from casemill.lib.bodies.responses import answered
from casemill.lib.bodies.shapes import as_dict, as_list, structured, unwrapped
from casemill.lib.bodies.usage import usage_of
from casemill.lib.files.values import is_blank

_LOGGED = ("system", "prompt", "response", "usage")


def folded(record: Mapping[str, Any]) -> dict[str, Any]:
    """The record's own fields win over what its bodies say."""
    system, prompt, response, usage = map(record.get, _LOGGED)
    own = {name: value for name, value in record.items() if name not in _LOGGED}
    if all(value is None for value in (system, prompt, response, usage)):
        return own
    logged: dict[str, Any] = {}
    messages: list[Any] = [{"role": "system", "content": system}] if system else []
    if own.get("messages"):
        messages += as_list(own.pop("messages")) if system or response else []
    elif are_messages(listed := structured(prompt)) and not asked(listed).tools:
        messages += listed
    elif prompt is not None:
        request = asked(unwrapped(prompt), of_a_model=False)
        messages += _written(request.messages, bool(request.body))
        logged = {"model": request.body.get("model") or request.body.get("modelId"), "tools": request.tools}
        logged["parameters"] = calls.to_parameters(request.body) if request.body else None
    reply = answered(unwrapped(response))
    if logged.get("parameters") is not None and reply.messages and _is_prefill(messages[-1]):
        whole = reply.messages[0].model_copy(
            update={"content": messages.pop()["content"] + (reply.messages[0].content or "")}
        )
        reply, response = reply._replace(messages=(whole, *reply.messages[1:])), None
    is_listed = are_messages(listed := structured(response)) and len(listed) == len(reply.messages)
    messages += (
        listed if is_listed and not reply.facts.get("model") else _written(reply.messages, bool(reply.body))
    )
    when = reply.body.get("created") or reply.body.get("created_at")
    said = {"timestamp": when, "error": reply.error, "messages": messages or None}
    return _merged(logged, reply.facts, usage_of(as_dict(usage)), said, own)


def _is_prefill(last: Mapping[str, Any]) -> bool:
    """A request may end with the first words of the answer, which the model then continues."""
    return last["role"] == "assistant" and bool(last["content"]) and not last["tool_calls"]


def _written(messages: tuple[Any, ...], whole: bool) -> list[dict[str, Any]]:
    """A record without an id is named for these, so their form must not change."""
    return [
        each.model_dump(mode="json")
        if whole or each.unread or each.media or each.tool_calls or each.role == "tool"
        else {"role": each.role, "content": each.content}
        for each in messages
    ]


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for fields in layers for name, value in fields.items() if not is_blank(value)}
