"""Text-free notes that something was wrong with the data. Any service writes them; drift watches them."""

from datetime import datetime
from typing import Literal

from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill_contracts.columns import Dimension

Kind = Literal[
    "rejected",
    "duplicate",
    "conflict",
    "withheld",
    "privacy_flag",
    "label_conflict",
    "lost",
    "dropped",
    "unread",
]


class DataFault(Row):
    """Records that were refused, repeated, withheld, disputed, lost, not understood, or dropped as erased."""

    table = Table(
        "data_faults",
        owner="platform",
        order_by="kind, subject, reason",
        keep_earliest="at",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=("subject",),
    )
    kind: Kind
    subject: str
    """An opaque id of what it concerns, such as a trace key, a sample id or a batch's hash."""
    reason: Dimension
    """A short code."""
    app: Dimension = ""
    count: int = 1
    at: datetime
    last_at: datetime | None = None
    """When the latest of several came, if that is known."""
