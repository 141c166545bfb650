"""Keeps the count of refused senders written while a server takes traffic."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from casemill.platform.stage import Context
from casemill.platform.web.refused_tokens import Refusals

_CHECK_SECONDS = 5.0


@contextmanager
def refusal_writer(context: Context) -> Iterator[None]:
    """Not a stage's tick, which only one of several processes would get."""
    refusals, stopped = context.shared(Refusals), threading.Event()

    def write() -> None:
        while not stopped.wait(_CHECK_SECONDS):
            refusals.write()
        refusals.write(at_once=True)

    thread = threading.Thread(target=write, name="refusals", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
