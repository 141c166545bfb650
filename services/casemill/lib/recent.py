"""A bounded cache that several threads may share without a lock."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_GENERATION = 50_000


class Recent(Generic[K, V]):
    """Entries that go unused for a generation are dropped.

    An entry counts as 1 and its `size` towards a generation, so that large values cannot fill the memory.
    """

    def __init__(self, size: Callable[[V], int] = lambda _: 0) -> None:
        self._size = size
        self._young: dict[K, V] = {}
        self._old: dict[K, V] = {}
        self._used = 0

    def get(self, key: K) -> V | None:
        if (value := self._young.get(key)) is not None:
            return value
        if (older := self._old.get(key)) is not None:
            self.put(key, older)
        return older

    def put(self, key: K, value: V) -> None:
        if self._used >= _GENERATION:
            self._young, self._old, self._used = {}, self._young, 0
        self._young[key] = value
        self._used += 1 + self._size(value)

    def clear(self) -> None:
        self._young, self._old, self._used = {}, {}, 0
