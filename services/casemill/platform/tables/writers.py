"""Which process makes the decisions, where several share a ClickHouse server."""

from datetime import datetime

from casemill.platform.db.table import Retention, Row, Table


class WriterClaim(Row):
    """A process asks for, holds or gives up the turn to write decisions."""

    table = Table(
        "writers",
        owner="platform",
        order_by="writer_id",
        keep_highest="renewal",
        retention=(Retention(1, "until"),),
        erase_by=(),
    )
    writer_id: str
    renewal: int
    name: str
    """The kind of process, and its host."""
    until: datetime
    """By ClickHouse's clock, so that the processes' own need not agree."""
