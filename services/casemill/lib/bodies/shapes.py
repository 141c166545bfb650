"""Reading values whose shape nobody promises."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from casemill.lib.errors import explain
from casemill.lib.files.json_text import decoded, parse_json
from casemill_contracts.chat import FunctionCall, Message, Passage, Retrieval
from casemill_contracts.feedback import NativeFeedback
from casemill_contracts.native import NativeRequest

_FIELD_NAMES = {
    name
    for model in (NativeRequest, NativeFeedback, Message, FunctionCall, Retrieval, Passage)
    for name in model.model_fields
}

_LITERAL = re.compile(r"\s*[\[(]{0,3}(?:\{'|[\[(]'\w+', )")
_AROUND_TEXT = ("input", "question", "query", "prompt", "text", "output", "answer", "result", "response")
_MAX_LITERAL_CHARS = 2**20
"""Python's parser needs some hundred times the text's size."""


class Unreadable(Exception):
    """One record cannot be taken. The message says why, and never quotes the record."""

    def __init__(self, reason: str, code: str | None = None) -> None:
        super().__init__(reason)
        self.code = code
        """The reason under which it is counted, if not the usual one."""

    @classmethod
    def of(cls, error: ValidationError) -> "Unreadable":
        return cls(explain(error.errors(), _FIELD_NAMES))


def first(fields: Mapping[str, Any], *names: str) -> Any:
    """The first of these fields that has a value."""
    for name in names:
        if (value := fields.get(name)) is not None and value != "":
            return value
    return None


def structured(value: Any) -> Any:
    """The object or list that a string spells in JSON or, as pandas and loggers write it, in Python."""
    if not isinstance(value := decoded(value), str) or not _LITERAL.match(value):
        return value
    if len(value) > _MAX_LITERAL_CHARS:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            # NumPy parts an array's items by line breaks alone.
            return from_json(to_json(ast.literal_eval(value.strip().replace("}\n {", "}, {"))))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return value


def is_cut_body(text: str, keys: str) -> bool:
    """Whether text that is not whole JSON begins as a body with one of these keys, as after a logger's limit."""
    opens = re.match(r"""\[?\s*\{\s*["']\w+["']\s*:""", text)
    return bool(opens and re.search(rf"""["'](?:{keys})["']\s*:""", text[:2000]))


def unwrapped(value: Any) -> Any:
    """A chain's input or output is an object around one text, such as `{"question": ...}`."""
    if isinstance(value, dict) and len(value) == 1 and isinstance(text := first(value, *_AROUND_TEXT), str):
        return text
    return value


def unquoted(value: Any) -> Any:
    """Some libraries record a value as JSON, even when it is text."""
    try:
        return parse_json(value) if isinstance(value, str) and value.startswith('"') else value
    except ValueError:
        return value


def as_dict(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        value = structured(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        value = structured(value)
    return value if isinstance(value, list) else [] if value is None or value == "" else [value]


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=lambda _: None)


def as_name(value: Any) -> str | None:
    """An id or a name. Anything long or structured is not one."""
    return str(value) if isinstance(value, str | int) and 0 < len(str(value)) <= 512 else None


def as_amount(value: Any) -> float | None:
    try:
        return amount if 0 <= (amount := float(value)) <= 1e12 else None
    except (TypeError, ValueError, OverflowError):
        return None


def as_count(value: Any) -> int | None:
    return None if value is None or (amount := as_amount(value)) is None else int(amount)
