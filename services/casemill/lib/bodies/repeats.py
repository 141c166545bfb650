"""Reads what a batch's calls repeat only once. It holds raw text, so it lasts no longer than the batch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from pydantic_core import PydanticSerializationError, to_json

T = TypeVar("T")

_READ: ContextVar[dict[object, Any] | None] = ContextVar("read", default=None)


@contextmanager
def reading_once() -> Iterator[None]:
    token = _READ.set({})
    try:
        yield
    finally:
        _READ.reset(token)


def once(read: Callable[..., T], value: Any, *more: str | None) -> T:
    if (known := _READ.get()) is None:
        return read(value, *more)
    try:
        key = (read, value if isinstance(value, str) else to_json(value), *more)
    except PydanticSerializationError:
        return read(value, *more)
    if key not in known:
        known[key] = read(value, *more)
    found: T = known[key]
    return found
