"""A streamed response that was logged chunk by chunk, as one body."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies.shapes import as_dict, as_list, as_text, first

_EVENTS = re.compile(r"(?:event: ?\S+\s+)?data: ?\{")
_OF_A_CHUNK = {"choices", "candidates", "done", "messageStart", "contentBlockDelta", "delta"}
_FIRST_EVENTS = ("message_start", "response.created")


def chunks_in(value: Any) -> list[dict[str, Any]]:
    """From a list, server-sent events or JSON Lines. Empty for anything else."""
    is_events = isinstance(value, str) and _EVENTS.match(value)
    if isinstance(value, str) and (is_events or value.startswith("{")):
        value = [line.removeprefix("data:") for line in value.splitlines()]
    chunks = [chunk for each in value if (chunk := as_dict(each))] if isinstance(value, list) else []
    if is_events or (len(chunks) > 1 and chunks[0].get("type") in _FIRST_EVENTS):
        return chunks
    return chunks if len(chunks) > 1 and all(map(_is_chunk, chunks[:2])) else []


def _is_chunk(fields: Mapping[str, Any]) -> bool:
    listed = as_list(first(fields, "choices", "candidates"))
    if any(not isinstance(each, dict) for each in listed) or ("done" in fields and "model" not in fields):
        return False
    return not _OF_A_CHUNK.isdisjoint(fields)


def joined(chunks: list[dict[str, Any]]) -> dict[str, Any] | None:
    """In the form of a chat completion. None if no chunk is of a kind that we know."""
    if whole := next((found for each in reversed(chunks) if (found := as_dict(each.get("response")))), None):
        return whole  # the Responses API ends with it
    parts: list[Any] = []
    calls: defaultdict[str, dict[str, str]] = defaultdict(lambda: {"arguments": ""})
    body: dict[str, Any] = {}
    usage: dict[str, Any] = {}
    for chunk in chunks:
        choice = as_dict(next(iter(as_list(first(chunk, "choices", "candidates"))), None))
        event = (
            as_dict(first(chunk, "contentBlockDelta", "contentBlockStart", "messageStop", "metadata"))
            or chunk
        )
        delta = as_dict(
            first(choice, "delta", "content") or first(event, "delta", "message", "start", "content_block")
        )
        for fields in (event, delta, choice):
            usage |= {name: n for name, n in as_dict(first(fields, "usage", "usageMetadata")).items() if n}
            usage |= {name: n for name, n in fields.items() if name.endswith("eval_count")}
            body["model"] = first(fields, "model", "modelVersion") or body.get("model")
            body["error"] = fields.get("error") or body.get("error")
            finish = first(
                fields, "finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason"
            )
            body["finish_reason"] = finish or body.get("finish_reason")
        if isinstance(text := first({**chunk, **choice, **delta}, "content", "text", "response"), str):
            parts.append({"text": text})
        parts += as_list(delta.get("parts"))
        _add_calls(calls, delta, as_text(first(event, "index", "contentBlockIndex")))
    if not (parts or calls or body["finish_reason"] or body["error"]):
        return None
    said = [part for part in map(as_dict, parts) if not part.get("thought")]
    content = [
        {"text": "".join(as_text(part.get("text")) for part in said)},
        *(p for p in said if "text" not in p),
    ]
    message = {"role": "assistant", "content": content, "tool_calls": list(calls.values())}
    return body | {"choices": [{"message": message}], "usage": usage}


def _add_calls(calls: Mapping[str, dict[str, str]], delta: Mapping[str, Any], block: str) -> None:
    pieces = [as_dict(each) for each in as_list(delta.get("tool_calls"))]
    if own := as_dict(delta.get("toolUse")) or (
        delta.get("type") in ("tool_use", "input_json_delta") and delta
    ):
        pieces.append({**own, "index": block})
    for piece in pieces:
        call, function = (
            calls[as_text(piece.get("index", len(calls)))],
            as_dict(piece.get("function")) or piece,
        )
        call["arguments"] += as_text(first(function, "arguments", "partial_json", "input") or None)
        for name, value in (("id", first(piece, "id", "toolUseId")), ("name", function.get("name"))):
            if value:
                call[name] = as_text(value)
