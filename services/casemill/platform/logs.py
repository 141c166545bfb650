"""Our log. It never holds the message of an exception that is not ours, which can quote text."""

import logging
import traceback
from typing import Any

from casemill.lib.errors import CasemillError


def describe(error: BaseException) -> str:
    """An error in words that are safe to show: our own messages, or just the type of any other."""
    return str(error) if isinstance(error, CasemillError) else type(error).__name__


def text_free_traceback(error: BaseException | None) -> str:
    lines = []
    while error is not None:
        lines += [*traceback.format_tb(error.__traceback__), describe(error) + "\n"]
        error = error.__cause__
    return "".join(lines).rstrip()


class _TextFreeFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        return text_free_traceback(ei[1])


def configure_logging(level: int = logging.WARNING, *, as_guest: bool = False) -> None:
    """In the user's own program, only our loggers are set up."""
    handler = logging.StreamHandler()
    handler.setFormatter(_TextFreeFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    ours = logging.getLogger("casemill")
    ours.setLevel(level)
    if as_guest:
        ours.handlers, ours.propagate = [handler], False
        return
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    # These quote the server's errors or log each retry. The store and the transport report outages.
    for library in "clickhouse_connect", "urllib3", "aiokafka":
        logging.getLogger(library).setLevel(logging.CRITICAL)
