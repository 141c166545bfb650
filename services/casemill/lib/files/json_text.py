"""JSON as applications really write it."""

import json
from typing import Any

from pydantic_core import from_json

MAX_DEPTH = 64
"""For JSON that is stored as a structure, such as a tool's schema. The parser itself stops at 200."""


MAX_VALUES = 4_000_000


def too_many_values(text: str | bytes) -> bool:
    if len(text) <= MAX_VALUES:
        return False
    from casemill.lib.files.json_size import JsonSize  # NumPy is slow to import

    return (
        JsonSize().add(text if isinstance(text, bytes) else text.encode(errors="replace")).values > MAX_VALUES
    )


def parse_json(text: str | bytes) -> Any:
    """Raises a ValueError that says where the fault is, and does not quote the text."""
    if too_many_values(text):
        raise ValueError(f"JSON of more than {MAX_VALUES:,} values")
    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise ValueError("nested more than 200 levels deep") from None
        if not any(word in str(error) for word in ("surrogate", "hex escape")):
            raise ValueError(f"not valid JSON ({str(error).replace('line 1 column', 'column')})") from None
    # JavaScript leaves half an emoji behind when it shortens a string. That half becomes `?`.
    try:
        return from_json(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        raise ValueError("not valid JSON") from None


def decoded(value: Any) -> Any:
    """The object or list that a string spells, or else the value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return parse_json(value)
        except ValueError:
            pass
    return value


def too_deep(value: object, depth: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(too_deep(item, depth - 1) for item in items)
