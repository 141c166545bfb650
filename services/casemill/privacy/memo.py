"""Remembers what was found in a text, because every model call resends its history and system prompt."""

import hashlib
from collections.abc import Callable
from typing import Generic, TypeVar

from casemill.lib.recent import Recent

T = TypeVar("T")


class Memo(Generic[T]):
    """Keyed by hash, so it keeps no raw text."""

    def __init__(self, size: Callable[[T], int]) -> None:
        self._known = Recent[bytes, T](size)

    def of(self, text: str, compute: Callable[[str], T]) -> T:
        key = _hash(text)
        if (value := self._known.get(key)) is None:
            self._known.put(key, value := compute(text))
        return value

    def get(self, text: str | bytes) -> T | None:
        return self._known.get(_hash(text))

    def put(self, text: str | bytes, value: T) -> T:
        self._known.put(_hash(text), value)
        return value

    def clear(self) -> None:
        self._known.clear()


def _hash(text: str | bytes) -> bytes:
    return hashlib.sha256(text if isinstance(text, bytes) else text.encode(errors="surrogatepass")).digest()
