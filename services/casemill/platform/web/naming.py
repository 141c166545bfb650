"""Showing topics by name. Whatever is stored or linked holds only their ids, since names change."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from casemill.platform.hooks import Hook
from casemill.platform.stage import Context
from casemill_contracts.dimensions import TOPIC_ID

TOPIC_NAMES = Hook[Callable[[Context], Mapping[str, str]]]()
"""By id. Topics answers."""

_NAMES: ContextVar[Callable[[], Mapping[str, str]]] = ContextVar("topic_names", default=dict)


@contextmanager
def naming(context: Context | None) -> Iterator[None]:
    """Within it, `named` knows the names. They are read only if a text holds an id."""
    token = _NAMES.set(cache(lambda: context.ask(TOPIC_NAMES)(context)) if context else dict)
    try:
        yield
    finally:
        _NAMES.reset(token)


def named(text: str) -> str:
    return TOPIC_ID.sub(lambda found: _NAMES.get()().get(found[0], found[0]), text)
