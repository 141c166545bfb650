"""Tool calls and results, laid out for people. On the wire they are one line, with Chinese as escapes."""

import json
from collections.abc import Callable

import yaml

from casemill_contracts.chat import Message

_MAX_CHARS = 20_000
"""Longer ones are shown as they are, because laying them out is slow."""


def readable(message: Message) -> Message:
    if message.role == "tool" and message.content:
        return message.model_copy(update={"content": _laid_out(message.content, _as_outline)})
    calls = []
    for call in message.tool_calls:
        # Arguments stay JSON, so that they can be copied into a check.
        arguments = _laid_out(call.function.arguments, lambda value: json.dumps(value, ensure_ascii=False))
        function = call.function.model_copy(update={"arguments": arguments})
        calls.append(call.model_copy(update={"function": function}))
    return message.model_copy(update={"tool_calls": tuple(calls)})


def _as_outline(value: object) -> str:
    return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, default_flow_style=None, width=1000)


def _laid_out(text: str, write: Callable[[object], str]) -> str:
    if len(text) > _MAX_CHARS or not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return write(json.loads(text)).strip().encode().decode()  # half a surrogate pair cannot be sent
    except (ValueError, RecursionError):
        return text
