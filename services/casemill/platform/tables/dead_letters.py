"""Records that a step could not handle."""

from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Dimension, Retention, Row, Table


class DeadLetter(Row):
    """Where a record is and why it failed, never what it holds. Redriving reads it from its topic."""

    table = Table(
        "dead_letters",
        owner="platform",
        order_by="step, topic, partition, offset",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    step: Dimension
    topic: Dimension
    partition: int
    offset: int
    reason: Dimension
    """`undecodable`, or the error that the step raised: ClickHouse's name for it, or else its type."""
    at: datetime
    closed_as: Dimension = ""
    """`redriven`, `expired` or `discarded`; empty while it waits."""


def waiting(store: Store) -> list[DeadLetter]:
    return store.where(DeadLetter, "closed_as = '' ORDER BY at, offset")


def count_waiting(store: Store, step: str | None = None) -> int:
    count: int = store.scalar(
        "SELECT count() FROM dead_letters WHERE closed_as = '' AND ({step:String} = '' OR step = {step:String})",
        step=step or "",
    )
    return count
