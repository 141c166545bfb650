"""Records that a step could not handle."""

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill_contracts.api.operations import DeadLetter


class DeadLetterRow(Row, DeadLetter):
    """Where a record is and why it failed, never what it holds. Redriving reads it from its topic."""

    table = Table(
        "dead_letters",
        owner="platform",
        order_by="step, topic, partition, offset",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )


def waiting(store: Store) -> list[DeadLetterRow]:
    return store.where(DeadLetterRow, "closed_as = '' ORDER BY at, offset")


def count_waiting(store: Store, step: str | None = None) -> int:
    count: int = store.scalar(
        "SELECT count() FROM dead_letters WHERE closed_as = '' AND ({step:String} = '' OR step = {step:String})",
        step=step or "",
    )
    return count
