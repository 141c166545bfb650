"""Orders to erase."""

from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill_contracts.api.erasure import ErasureScope


class Erasure(Row):
    """An order to erase, and once it is finished, what it removed."""

    table = Table("erasures", owner="erasure", order_by="erasure_id", retention=(), erase_by=())
    erasure_id: str
    scope: ErasureScope
    subject: str
    """The id in its stored form, so a user or a session appears only as a keyed hash."""
    by: str
    ordered_at: datetime
    finished_at: datetime | None = None
    removed: dict[str, int] = {}
    """Rows, by table."""


def already_erased(store: Store, scope: ErasureScope, subject: str) -> Erasure | None:
    condition = "scope = {scope:String} AND subject = {subject:String} ORDER BY ordered_at DESC"
    return store.first(Erasure, condition, scope=scope, subject=subject)
