"""What surrounds a model call's messages: tools, parameters, passages and errors."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

from casemill.lib.bodies.repeats import once
from casemill.lib.bodies.shapes import (
    Unreadable,
    as_dict,
    as_list,
    as_name,
    as_text,
    first,
    structured,
)
from casemill.lib.files.json_text import MAX_DEPTH, too_deep
from casemill.lib.files.tables import column_name
from casemill_contracts.chat import Conversation, Passage, Retrieval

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
_NESTED_PARAMETERS = ("generationConfig", "generation_config", "inferenceConfig", "config", "options")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "completed", "complete", "eos", "finish"), "stop"),
    **dict.fromkeys(("tool_call", "tool_use", "function_call"), "tool_calls"),
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(
        ("safety", "refusal", "guardrail_intervened", "prohibited_content", "content_filtered"),
        "content_filter",
    ),
}
_ERROR_CLASS = re.compile(r"\b[A-Z]\w{0,60}(?:Error|Exception|Timeout)\b", re.ASCII)
_ERROR_CODE = re.compile(r"(?<=\()(?:[a-z]+(?:_[a-z]+)+|[A-Z]+(?:_[A-Z]+)+|[45]\d\d)(?=\)$)")
_HTTP_STATUS = re.compile(r"\b[45]\d\d\b")


def to_tools(definitions: Any) -> tuple[dict[str, JsonValue], ...]:
    """Function tools in OpenAI's chat form. Of a hosted tool only the type is kept: the rest can hold keys."""
    return once(_tools, definitions) if definitions else ()


def _tools(definitions: Any) -> tuple[dict[str, JsonValue], ...]:
    tools: list[dict[str, JsonValue]] = []
    for tool in filter(None, map(as_dict, as_list(definitions))):
        if declared := first(tool, "function_declarations", "functionDeclarations"):  # Gemini
            tools += (each for one in as_list(declared) if (each := _tool(as_dict(one))))
        elif found := _tool(tool):
            tools.append(found)
    return Conversation(tools=tuple(tools)).tools  # validated here, once


def _tool(tool: Mapping[str, Any]) -> dict[str, JsonValue] | None:
    function = as_dict(first(tool, "function", "toolSpec")) or tool
    schema = structured(first(function, *_SCHEMAS))
    if function.get("name") and (schema or tool.get("type") in (None, "function", "custom")):
        fields = {name: function.get(name) for name in ("name", "description", "strict")}
        fields["parameters"] = schema
        stored = _storable(fields, "tools")
        if schema:
            stored["parameters"] = _json_schema(schema)
        return {"type": "function", "function": stored}
    return {"type": kind} if (kind := as_name(tool.get("type"))) else None


def _json_schema(schema: Any) -> Any:
    """Bedrock wraps it, and Gemini writes its types in capitals."""
    if not isinstance(schema, dict):
        return schema
    if schema.keys() == {"json"}:
        return schema["json"]
    if not (isinstance(kind := schema.get("type"), str) and kind.isupper()):
        return schema
    plain = {name: value for name, value in schema.items() if value is not None} | {"type": kind.lower()}
    if isinstance(properties := plain.get("properties"), dict):
        plain["properties"] = {name: _json_schema(each) for name, each in properties.items()}
    return plain | ({"items": _json_schema(plain["items"])} if "items" in plain else {})


def to_parameters(given: Mapping[str, Any]) -> dict[str, JsonValue]:
    """In the names of OpenAI's Chat Completions."""
    if nested := as_dict(first(given, *_NESTED_PARAMETERS)):
        given = {column_name(name[:64]): value for name, value in nested.items()} | dict(given)
    kept = {name: given[name] for name in PARAMETERS if name in given and given[name] not in ([], {}, "")}
    effort = as_dict(given.get("reasoning")).get("effort") or given.get("reasoning.level")
    for name, value in (
        ("max_tokens", first(given, "max_output_tokens", "num_predict")),
        ("stop", kept.get("stop") or given.get("stop_sequences")),
        ("reasoning_effort", effort),
        ("response_format", _response_format(given)),
    ):
        if value:
            kept[name] = value
    return _storable(kept, "parameters")


def _response_format(given: Mapping[str, Any]) -> dict[str, Any] | None:
    """From the forms of the Responses API, Anthropic and Gemini."""
    schema = as_dict(first(given, "response_json_schema", "response_schema"))
    match as_dict(first(given, "text", "output_config")).get("format") or given.get("output_format"):
        case {"type": "json_schema", **named}:
            return {"type": "json_schema", "json_schema": {"name": "response"} | named}
        case {"type": "json_object"}:
            return {"type": "json_object"}
    if schema and not too_deep(schema):
        return {"type": "json_schema", "json_schema": {"name": "response", "schema": _json_schema(schema)}}
    return {"type": "json_object"} if given.get("response_mime_type") == "application/json" else None


def _storable(fields: dict[str, Any], what: str) -> dict[str, Any]:
    if too_deep(fields):
        raise Unreadable(f"{what}: nested more than {MAX_DEPTH} levels deep")
    return {name: value for name, value in fields.items() if value is not None}


def to_retrieval(query: Any, documents: Any, index_version: Any = None) -> Retrieval:
    passages = []
    for document in as_list(first(as_dict(documents), "documents", "output") or documents):
        fields = document if isinstance(document, dict) else {"text": document}
        fields = as_dict(first(fields, "document", "kwargs")) or fields
        score = fields.get("score")
        passages.append(
            Passage(
                id=as_name(fields.get("id")) or "",
                text=as_text(first(fields, "text", "content", "page_content")),
                score=score if isinstance(score, int | float) and abs(score) < 1e12 else None,
            )
        )
    return Retrieval(
        query=as_text(as_dict(query).get("query", query)),
        index_version=as_name(index_version) or "",
        passages=tuple(passages),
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
    found = (
        _ERROR_CLASS.search(text) or _HTTP_STATUS.search(text) or _ERROR_CODE.search(f"{name}{message}"[-80:])
    )
    return found[0] if found else "error"


def error_text(error: Any, status: int | None = None) -> str:
    """The kind and the message of any provider's error object. The rest of it can hold headers."""
    if isinstance(error, list) and error:
        error = error[0]
    for _ in range(2):  # Anthropic's batches nest it
        if isinstance(error, dict) and isinstance(error.get("error"), dict):
            error = error["error"]
    if not isinstance(error, dict):
        return as_text(error)
    kind = as_name(first(error, "type", "__type", "status", "Code", "code", "name") or status)
    message = as_text(first(error, "message", "Message", "detail"))
    return f"{message} ({kind})".lstrip() if kind else message or "error"
