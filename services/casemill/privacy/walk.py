"""Rewrites every string of a contract according to the mark on its field."""

import json
from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache
from operator import is_
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel

from casemill_contracts.base import Mark

M = TypeVar("M", bound=BaseModel)
Rewrite = Callable[[str, Mark | None], str]
"""Takes a string and its mark, which is None for free text."""

_KINDS: list[tuple[Any, str | None]] = [
    (Enum, None),
    (str, "text"),
    (tuple | list | set | frozenset, "items"),
    (dict, "mapping"),
    (BaseModel, "model"),
]
_to_json = json.JSONEncoder(ensure_ascii=False).encode


Visit = Callable[[Any], Any]
"""Takes a contract or a mapping within a contract, and returns it rewritten."""


def rewritten(model: M, rewrite: Rewrite, visit: Visit | None = None) -> M:
    """The model itself if nothing in it changes."""
    changes, values = {}, vars(model)
    for name, mark in _fields(type(model)):
        if old := values[name]:
            new = rewrite(old, mark) if type(old) is str else _value(old, mark, rewrite, visit)
            if new is not old:
                changes[name] = new
    return model.model_copy(update=changes) if changes else model


def _value(value: Any, mark: Mark | None, rewrite: Rewrite, visit: Visit | None = None) -> Any:
    type_: type = type(value)
    match _kind_of(type_):
        case "model":
            return visit(value) if visit else rewritten(value, rewrite)
        case "items":
            items = [_value(each, mark, rewrite, visit) for each in value]
            return value if all(map(is_, items, value)) else type(value)(items)
        case "mapping":
            return visit(value) if visit else rewritten_mapping(value, rewrite)
        case "text":
            return rewrite(value, mark)
    return value


@cache
def _kind_of(type_: type) -> str | None:
    """Asking whether a value is a model takes long, so it is asked once for each class."""
    return next((kind for base, kind in _KINDS if issubclass(type_, base)), None)


def rewritten_mapping(value: dict[Any, Any], rewrite: Rewrite) -> dict[Any, Any]:
    try:
        # As one JSON text, its keys are both redacted and evidence about their values.
        text = _to_json(value)
    except TypeError:
        return {_value(key, None, rewrite): _value(each, None, rewrite) for key, each in value.items()}
    redacted = rewrite(text, None)
    return value if redacted == text else json.loads(redacted)


@cache
def _fields(model: type[BaseModel]) -> list[tuple[str, Mark | None]]:
    """The fields that can hold a stranger's text, with their marks."""
    marks = {
        name: _mark([*info.metadata, info.annotation])
        for name, info in model.model_fields.items()
        if not _is_fixed(info.annotation)
    }
    return [(name, mark) for name, mark in marks.items() if mark is not Mark.OPAQUE]


def _is_fixed(annotation: Any) -> bool:
    """Whether it allows only numbers or listed words. With a placeholder, the record could not be read again."""
    if annotation in (int, float, bool) or get_origin(annotation) is Literal:
        return True
    parts = [each for each in get_args(annotation) if each not in (..., type(None))]
    return bool(parts) and all(map(_is_fixed, parts))


def _mark(annotations: Iterable[Any]) -> Mark | None:
    for annotation in annotations:
        if mark := annotation if isinstance(annotation, Mark) else _mark(get_args(annotation)):
            return mark
    return None


def free_texts(model: BaseModel) -> list[str]:
    """Every string in it that is not an id, in order."""
    found: list[str] = []

    def note(text: str, mark: Mark | None) -> str:
        found.extend(() if mark else (text,))
        return text

    rewritten(model, note)
    return found


def marked(model: BaseModel, mark: Mark) -> list[str]:
    """The model's own strings that carry a mark."""
    values = map(vars(model).get, _marked_fields(type(model), mark))
    return [value for value in values if isinstance(value, str)]


@cache
def _marked_fields(model: type[BaseModel], mark: Mark) -> list[str]:
    return [name for name, each in _fields(model) if each is mark]


def text_fields(model: type[BaseModel]) -> list[str]:
    """The fields that can hold free text, directly or further down."""
    return [
        name for name, mark in _fields(model) if not mark and _holds_text(model.model_fields[name].annotation)
    ]


def _holds_text(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, str | BaseModel):
        return True
    return any(map(_holds_text, get_args(annotation)))
