"""What happens when an erasure, an undo or a removal of words fails."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from casemill.lib.errors import TRANSIENT, CasemillError
from casemill.platform.db.store import Store
from casemill.platform.logs import describe
from casemill.platform.tables import dead_letters
from casemill_contracts.topics import Topic

log = logging.getLogger(__name__)


@contextmanager
def left_for_later(work: str) -> Iterator[None]:
    try:
        yield
    except TRANSIENT:
        raise
    except Exception as error:
        log.warning("%s failed, and will be tried again: %s", work, describe(error))


def raise_if_failed(store: Store, work: str, step: str, orders: Topic, ordered_at: datetime) -> None:
    """So that nobody waits for a receipt that will not come."""
    for letter in reversed(dead_letters.waiting(store)):
        if (letter.step, letter.topic) == (step, orders.name) and letter.at >= ordered_at:
            raise CasemillError(
                f"{work} failed ({letter.reason}), and some of its rows are still stored. "
                f"Fix the cause, then run `casemill dead-letters redrive --step {step}`."
            )
