"""A record whose call was logged as `system`, `prompt`, `response` and `usage`, in the native fields."""

from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies import calls
from casemill.lib.bodies.shapes import as_dict, as_list, as_text
from casemill.lib.files.values import is_blank


def folded(record: dict[str, Any]) -> dict[str, Any]:
    """Folds `system`, `prompt`, `response` and `usage` into the native fields."""
    system, prompt, response = (record.pop(name, None) for name in ("system", "prompt", "response"))
    logged = calls.usage_of(as_dict(record.pop("usage", None)))
    messages = [{"role": "system", "content": system}] if system else []
    if "messages" in record:
        if not (system or response):
            return _with(logged, record)
        messages += as_list(record.pop("messages"))
    elif isinstance((body := _body(prompt)).get("messages"), list) or {"model", "input"} <= body.keys():
        messages += [message.model_dump() for message in calls.prompt_of(body)]
        logged |= {
            "model": body.get("model"),
            "tools": body.get("tools"),
            "parameters": calls.to_parameters(body),
        }
    elif prompt is not None:
        messages += _said(prompt, "user")
    if reply := calls.reply_of(body := _body(response)):
        messages += [message.model_dump() for message in reply]
        logged = _with(logged, calls.facts_of(body)) | {
            "timestamp": body.get("created") or body.get("created_at")
        }
    elif response is not None:
        messages += _said(response, "assistant")
    return _with(logged | {"messages": messages or None}, record)


def _with(logged: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value for fields in (logged, record) for name, value in fields.items() if not is_blank(value)
    }


def _body(value: Any) -> dict[str, Any]:
    """OpenAI's batch files wrap the body."""
    fields = as_dict(value)
    return as_dict(fields.get("body")) or fields


def _said(value: Any, role: str) -> list[Any]:
    """A cell holds either messages or plain text, and JSON of any other shape is text."""
    items = as_list(value)
    if items and all(isinstance(item, dict) and {"role", "content"} <= item.keys() for item in items):
        return items
    return [{"role": role, "content": as_text(value)}]
