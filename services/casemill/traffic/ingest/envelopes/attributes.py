"""A span's attributes as they were on the wire, from a table that nests them or spreads them over columns."""

from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_text, structured
from casemill.lib.files.json_text import MAX_DEPTH
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.otlp.from_json import json_attributes

_NUMBERED = (
    *("llm.input_messages", "llm.output_messages", "llm.tools", "llm.choices", "message.tool_calls"),
    *("message.contents", "retrieval.documents", "reranker.input_documents", "reranker.output_documents"),
    "embedding.embeddings",
)
"""Lists that are sent as `NAME.0.KEY`, `NAME.1.KEY` and so on."""
_MAYBE_NUMBERED = ("gen_ai.prompt", "gen_ai.completion", "llm.request.functions", ".tool_calls")
_WHOLE = (
    *(".value", "parameters", "json_schema", "arguments", ".variables", ".content", ".result", ".args"),
    *("_details", ".input", ".output", "document.metadata", "gen_ai.prompt", "gen_ai.completion"),
)
"""Attributes whose value is the JSON of an object, which a table may have decoded."""


def on_the_wire(attributes: Any) -> dict[str, Any]:
    attributes = structured(attributes)
    if isinstance(attributes, list):
        # A list of words is labels.
        return json_attributes(attributes) if any(isinstance(each, dict) for each in attributes) else {}
    if isinstance(attributes, str) and attributes.startswith(("{", "[")):
        raise Unreadable("its attributes are cut short, or neither JSON nor a Python literal")
    return dict(_flat("", attributes, 0)) if isinstance(attributes, dict) else {}


def _flat(prefix: str, fields: Row, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        raise Unreadable(f"an attribute is nested more than {MAX_DEPTH} levels deep")
    for key, given in fields.items():
        name = f"{prefix}{key}"
        value = _structure(name, given)
        if isinstance(value, dict) and name != "metadata" and not _is_whole(name):
            yield from _flat(f"{name}.", value, depth + 1)
        elif _is_numbered(name, value):
            yield from _flat(
                f"{name}.", dict(zip(map(str, range(len(value))), value, strict=True)), depth + 1
            )
        elif isinstance(value, dict):
            yield name, as_text(value)
        elif value is not None:
            # A column of counts with gaps comes out of a data frame as 17.0.
            yield name, int(value) if isinstance(value, float) and value.is_integer() else value


def _is_whole(name: str) -> bool:
    return (
        name.endswith(_WHOLE)
        and not name.startswith(("llm.token_count", "gen_ai.usage", "llm.cost"))
        and (name not in ("gen_ai.input", "gen_ai.output"))
    )


def _structure(name: str, value: Any) -> Any:
    """In CSV, a list of messages and a whole namespace, such as `gen_ai`, are each one cell of text."""
    if not isinstance(value, str) or not (name.endswith(_NUMBERED) or "." not in name):
        return value
    value = structured(value)
    if isinstance(value, str) and value.startswith("[") and name.endswith(_NUMBERED):
        raise Unreadable("one of its lists of attributes is cut short, or neither JSON nor a Python literal")
    return value


def _is_numbered(name: str, value: Any) -> bool:
    return (
        isinstance(value, list)
        and name.endswith(_NUMBERED + _MAYBE_NUMBERED)
        and all(isinstance(item, dict) for item in value)
    )
