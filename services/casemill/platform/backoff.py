"""Pauses between attempts."""

import itertools
import threading
from collections.abc import Iterator

MAX_PAUSE_SECONDS = 10.0


def attempts(stop: threading.Event) -> Iterator[int]:
    """1, 2, 3…, with pauses that double between them. It ends only if `stop` is set."""
    for number in itertools.count(1):
        yield number
        if stop.wait(min(0.05 * 2 ** min(number, 10), MAX_PAUSE_SECONDS)):
            return
