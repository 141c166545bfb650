"""Reading values whose shape nobody promises."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from casemill.lib.errors import explain
from casemill.lib.files.json_text import decoded
from casemill_contracts.chat import FunctionCall, Message, Passage, Retrieval
from casemill_contracts.feedback import NativeFeedback
from casemill_contracts.native import NativeRequest

_FIELD_NAMES = {
    name
    for model in (NativeRequest, NativeFeedback, Message, FunctionCall, Retrieval, Passage)
    for name in model.model_fields
}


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


def as_dict(value: Any) -> dict[str, Any]:
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = decoded(value)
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
