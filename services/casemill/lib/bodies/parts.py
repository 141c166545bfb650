"""The parts of a message's content, in any vendor's form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from casemill.lib.bodies.media import media_of, without_data_urls
from casemill.lib.bodies.shapes import as_dict, as_name, as_text, first, structured
from casemill_contracts.chat import FunctionCall, Media, Message, ToolCall

CALLS = {"tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call", "invalid_tool_call"}
RESULTS = {
    *("tool_call_response", "tool-result", "tool_result", "tool_call_result", "function_result"),
    *("function_call_output", "custom_tool_call_output"),
}
_TEXTS = {"text", "input_text", "output_text", "refusal"}
_TEXT_KEYS = ("text", "content", "refusal", "value")
_BESIDE_TEXT = {"type", *_TEXT_KEYS, "annotations", "cache_control", "_meta", "meta", "id"}
_LEFT_OUT = re.compile(
    r"(redacted_)?(reasoning|thinking)(_?[cC]ontent|_text)?|thought(_s|S)ignature|cachePoint|step-start|source(-\w+)?"
    r"|(web_search|file_search|code_interpreter|image_generation|tool_search|mcp)_(call|output|list_tools)"
    r"|(server|mcp)_tool_\w+|\w+_tool_result|executable_?[cC]ode|code_?[eE]xecution_?[rR]esult"
)
"""Reasoning, markers, and the work of tools that the provider hosts."""
_KEYED = {
    **dict.fromkeys(("toolUse", "functionCall", "function_call", "tool_call"), "tool_call"),
    **dict.fromkeys(
        ("toolResult", "functionResponse", "function_response", "tool_call_result"), "tool_result"
    ),
    **{key: key for key in ("image", "video", "audio", "document")},
    **{key: key for key in ("inlineData", "inline_data", "fileData", "file_data")},
}
"""Gemini and Bedrock name a part's kind by its only key."""
_TYPE_NAME = re.compile(r"[A-Za-z][\w.-]{0,40}", re.ASCII)


def is_left_out(kind: str) -> bool:
    return len(kind) < 64 and _LEFT_OUT.fullmatch(kind) is not None


def cause(what: str, kind: str) -> str:
    """Why something was not read. The sender's word for it goes along only if it is a mere name."""
    return f"{what}:{kind}" if _TYPE_NAME.fullmatch(kind) else what


@dataclass(slots=True)
class Content:
    texts: list[str] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, self.texts))


def read_content(value: Any, *, of_tool: bool = False) -> Content:
    """A tool's result may be any structure, so only what is plainly made of parts is read as parts."""
    content = Content()
    listed = isinstance(value, list) and (not of_tool or are_parts(value))
    for part in value if listed else [value]:
        if isinstance(part, dict) and (listed or _is_part(part)):
            _add(content, _typed(part))
        else:
            content.texts.append(without_data_urls(as_text(part), content.media))
    return content


def parts_in(value: Any) -> Any:
    """Attributes are flat, so libraries write a list of parts as its JSON, or as Python prints it."""
    return parts if isinstance(value, str) and are_parts(parts := structured(value)) else value


def are_parts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_part, value))


def _is_part(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "message_content" in value:
        return True
    if not (kind := as_text(value.get("type"))):
        return len(value) == 1 and all(
            key in _KEYED or key in ("text", "json") or is_left_out(key) for key in value
        )
    if kind in _TEXTS:
        return value.keys() <= _BESIDE_TEXT
    return (
        kind in RESULTS or kind in CALLS or kind in ("image", "image_url", "input_image") or is_left_out(kind)
    )


def _typed(part: Mapping[str, Any]) -> Mapping[str, Any]:
    if inner := as_dict(part.get("message_content")):  # OpenInference
        part = {**part, **inner}
    if kind := first(part, "type", "block_type", "content_type"):
        return part if "type" in part else {**part, "type": kind}
    given = [key for key, value in part.items() if value is not None]
    if key := next((key for key in given if key in _KEYED), None):
        return as_dict(part[key]) | {"type": _KEYED[key]}
    if key := next((key for key in given if key in ("text", "content", "json")), None):
        return {"type": "reasoning" if part.get("thought") else "text", "text": part[key]}
    return {"type": "reasoning" if all(map(is_left_out, given)) else ""}


def _add(content: Content, part: Mapping[str, Any]) -> None:
    kind = as_text(part["type"])
    if kind in _TEXTS:
        text = first(part, *_TEXT_KEYS)
        if isinstance(text, dict) and "value" in text:  # the Assistants API
            text = text["value"]
        content.texts.append(without_data_urls(as_text(text), content.media))
    elif kind in RESULTS:
        content.results.append(_tool_result(part))
    elif kind in CALLS:
        content.calls.append(tool_call(part))
    elif found := media_of(part):
        content.media.append(found)
    elif not is_left_out(kind):
        content.unread.append(cause("part", kind))


def tool_call(call: Mapping[str, Any]) -> ToolCall:
    call = as_dict(call.get("tool_call")) or call
    function = as_dict(call.get("function")) or call
    arguments = first(function, "arguments", "args", "input", "tool_kwargs")
    return ToolCall(
        id=as_name(first(call, "call_id", "toolCallId", "toolUseId", "tool_call_id", "id")) or "",
        function=FunctionCall(
            name=(as_name(first(function, "name", "toolName", "tool_name")) or "").strip("'"),
            arguments=without_data_urls(as_text(arguments), []) or "{}",
        ),
    )


def as_failure(text: str) -> str:
    """The chat form has no flag for a failed tool, only this convention."""
    return text if text.lower().startswith("error") else f"Error: {text}"


def _tool_result(part: Mapping[str, Any]) -> Message:
    result = first(part, "response", "result", "output", "content")
    failed = first(part, "is_error", "isError", "error") is True or part.get("status") == "error"
    if part["type"] == "tool-result" and isinstance(result, dict) and result.keys() == {"type", "value"}:
        failed, result = as_text(result["type"]).startswith("error"), result["value"]
    content, origin = read_content(result, of_tool=True), as_dict(part.get("origin"))
    return Message(
        role="tool",
        content=as_failure(content.text) if failed else content.text,
        name=as_name(first(part, "name", "toolName")),
        tool_call_id=as_name(
            first(part, "call_id", "toolCallId", "tool_use_id", "toolUseId", "id") or origin.get("id")
        ),
        media=tuple(content.media),
        unread=tuple(dict.fromkeys(content.unread)),
    )
