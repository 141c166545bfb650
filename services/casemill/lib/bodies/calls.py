"""What surrounds a model call's messages: tools, parameters, errors, and the vendors' API bodies."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

from casemill.lib.bodies.messages import one_reply, to_messages
from casemill.lib.bodies.shapes import Unreadable, as_count, as_dict, as_list, as_name, as_text, first
from casemill.lib.files.json_text import MAX_DEPTH, decoded, too_deep
from casemill_contracts.chat import Message, Passage, Retrieval

# Only these are kept: the rest of a request can hold keys, headers and user ids.
PARAMETERS = (
    "temperature",
    "top_p",
    "top_k",
    "max_tokens",
    "max_completion_tokens",
    "frequency_penalty",
    "presence_penalty",
    "seed",
    "stop",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "reasoning_effort",
)
_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "completed", "complete", "eos"), "stop"),
    **dict.fromkeys(("tool_call", "tool_use", "function_call"), "tool_calls"),
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("safety", "refusal", "guardrail_intervened", "prohibited_content"), "content_filter"),
}
_ERROR_CLASS = re.compile(r"\b[A-Z]\w{0,60}(?:Error|Exception|Timeout)\b", re.ASCII)
_HTTP_STATUS = re.compile(r"\b[45]\d\d\b")


def to_tools(definitions: Any) -> tuple[dict[str, JsonValue], ...]:
    """Function tools in OpenAI's chat form. Of a hosted tool only the type is kept: the rest can hold keys."""
    tools: list[dict[str, JsonValue]] = []
    for tool in filter(None, map(as_dict, as_list(definitions))):
        function = as_dict(tool.get("function")) or tool
        schema = first(function, "parameters", "input_schema", "inputSchema", "parameters_json_schema")
        if function.get("name") and (schema or tool.get("type") in (None, "function", "custom")):
            fields = {name: function.get(name) for name in ("name", "description", "strict")}
            fields["parameters"] = decoded(schema)
            tools.append({"type": "function", "function": _storable(fields, "tools")})
        elif kind := as_name(tool.get("type")):
            tools.append({"type": kind})
    return tuple(tools)


def to_parameters(given: Mapping[str, Any]) -> dict[str, JsonValue]:
    kept = {name: given[name] for name in PARAMETERS if name in given and given[name] not in ([], {}, "")}
    if limit := given.get("max_output_tokens"):
        kept["max_tokens"] = limit
    match as_dict(given.get("text")).get("format"):
        case {"type": "json_schema", **schema}:
            kept["response_format"] = {"type": "json_schema", "json_schema": schema}
        case {"type": "json_object"}:
            kept["response_format"] = {"type": "json_object"}
    return _storable(kept, "parameters")


def _storable(fields: dict[str, Any], what: str) -> dict[str, Any]:
    if too_deep(fields):
        raise Unreadable(f"{what}: nested more than {MAX_DEPTH} levels deep")
    return {name: value for name, value in fields.items() if value is not None}


def to_retrieval(query: Any, documents: Any, index_version: Any = None) -> Retrieval:
    passages = []
    for document in as_list(documents):
        fields = document if isinstance(document, dict) else {"text": document}
        fields = as_dict(fields.get("document")) or fields
        score = fields.get("score")
        passages.append(
            Passage(
                id=as_name(fields.get("id")) or "",
                text=as_text(first(fields, "text", "content", "page_content")),
                score=score if isinstance(score, int | float) and abs(score) < 1e12 else None,
            )
        )
    return Retrieval(
        query=as_text(query), index_version=as_name(index_version) or "", passages=tuple(passages)
    )


def finish_reason(given: Any) -> str | None:
    reason = as_name(next(iter(as_list(given)), None))
    reason = reason and reason.lower().replace("-", "_")
    return reason and _FINISH_REASONS.get(reason, reason)


def error_kind(named: Any, message: str = "") -> str:
    """A short code to count errors by, such as `RateLimitError` or `429`."""
    name = as_text(named)
    if re.fullmatch(r"[A-Za-z_][\w.]{0,100}", name, re.ASCII):
        return name.rpartition(".")[2] or "error"
    text = f"{name} {message}"[:500]
    found = _ERROR_CLASS.search(text) or _HTTP_STATUS.search(text)
    return found[0] if found else "error"


def prompt_of(request: Mapping[str, Any]) -> tuple[Message, ...]:
    """From the body of a request to Chat Completions, the Responses API or Anthropic's Messages."""
    given = first(request, "messages", "input", "prompt")
    system = first(request, "instructions", "system")
    instructions = [{"role": "system", "content": system}] if system else []
    return to_messages(
        instructions + (given if isinstance(given, list) else [given] if given else []), "user"
    )


def reply_of(response: Mapping[str, Any]) -> tuple[Message, ...]:
    """From the body of such a response. Of several choices, the first is the reply."""
    if choices := as_list(response.get("choices")):
        choice = as_dict(choices[0])
        return to_messages([first(choice, "message", "text") or ""], "assistant")
    if response.get("role") == "assistant":
        return to_messages([response])
    if response.get("object") == "response":
        return one_reply(to_messages(response.get("output"), "assistant"))
    return ()


def facts_of(response: Mapping[str, Any]) -> dict[str, Any]:
    """What the body of such a response says besides its reply, in the names of a fragment's fields."""
    choice = as_dict(next(iter(as_list(response.get("choices"))), None))
    cut_short = as_dict(response.get("incomplete_details")).get("reason")
    return usage_of(as_dict(response.get("usage"))) | {
        "model": as_name(response.get("model")),
        "response_id": as_name(response.get("id")),
        "finish_reason": finish_reason(
            choice.get("finish_reason") or cut_short or response.get("stop_reason")
        ),
    }


def usage_of(usage: Mapping[str, Any]) -> dict[str, Any]:
    details = as_dict(first(usage, "prompt_tokens_details", "input_tokens_details")) or usage
    return {
        "input_tokens": as_count(first(usage, "prompt_tokens", "input_tokens", "input")),
        "output_tokens": as_count(first(usage, "completion_tokens", "output_tokens", "output")),
        "cached_tokens": as_count(
            first(details, "cached_tokens", "cache_read_input_tokens", "input_cached_tokens")
        ),
    }
