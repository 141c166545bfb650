"""Text that cannot be redacted is withheld: the error would recur for the same text, and its message may quote it."""

import logging
from collections.abc import Callable
from typing import TypeVar

from casemill.lib.errors import TRANSIENT

log = logging.getLogger(__name__)

T = TypeVar("T")


def unless_withheld(what: str, redact: Callable[[], T]) -> T | None:
    try:
        return redact()
    except TRANSIENT:
        raise
    except Exception as error:
        log.warning("%s was withheld (%s)", what, type(error).__name__)
        return None
