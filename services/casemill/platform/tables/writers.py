"""Which process leads each service, where several share a ClickHouse server."""

from datetime import datetime

from casemill.platform.db.table import Retention, Row, Table


class WriterClaim(Row):
    """A process asks for, holds or gives up the turn to write for a service."""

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
    service: str
    name: str
    """The kind of process, and its host."""
    url: str
    """Where it takes the requests that other consoles pass on."""
    until: datetime
    """By ClickHouse's clock, so that the processes' own need not agree."""
    seconds: float
    """How long it was made for. 0 gives the turn up."""
