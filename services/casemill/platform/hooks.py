"""Hooks: the few questions that a service must put to a later one, which it may not import.

Whatever can wait travels as an event instead. The asker declares the hook, the later service lists its
answer in its `Service`, and the asker gets it from `Context.ask`.
"""

from typing import Any, Generic, TypeVar

F = TypeVar("F")


class Hook(Generic[F]):
    """`F` is the type of the function that answers."""

    def answered_by(self, function: F) -> "Answer":
        return self, function


Answer = tuple[Hook[Any], Any]
