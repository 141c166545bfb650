"""How often senders were turned away at the door."""

from datetime import datetime

from casemill.platform.db.table import Retention, Row, Table
from casemill_contracts.columns import Dimension


class RefusedTokenRow(Row):
    """How often one process refused traffic for one cause in one hour. It holds nothing that was sent."""

    table = Table(
        "refused_tokens",
        owner="platform",
        order_by="hour, cause, token_name, process_id",
        keep_highest="last_at",
        retention=(Retention(30, "last_at"),),
        erase_by=(),
    )
    hour: datetime
    cause: Dimension
    token_name: str
    """Empty unless the token was made here."""
    process_id: str
    count: int
    last_at: datetime
