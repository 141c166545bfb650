"""Facts about the installation itself: its data format and which key wrote it."""

from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table


class Fact(Row):
    """A value that is set once. When processes race, the first writer wins."""

    table = Table(
        "installation", owner="platform", order_by="name", keep_earliest="set_at", retention=(), erase_by=()
    )
    name: str
    value: str
    set_at: datetime


def read_fact(store: Store, name: str) -> str | None:
    fact = store.first(Fact, "name = {name:String}", name=name)
    return fact.value if fact else None
