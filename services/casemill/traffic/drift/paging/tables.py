"""What each receiver has been told or is yet to be told, and how it answers."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.platform.db.times import MOMENT
from casemill.platform.settings.drift import WEBHOOK
from casemill_contracts.columns import Dimension

RECEIVER = f"if(receiver = '', '{WEBHOOK}', receiver)"


class Notice(Row):
    """News of an alert for one receiver. It is written when it falls due, and again when it is accepted."""

    table = Table(
        "alert_deliveries",
        owner="drift",
        order_by="alert_id, state, receiver, entry",
        primary_key="alert_id, state",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    alert_id: str
    state: Dimension
    """A state of the alert, `muted`, or `headline`."""
    at: datetime
    """When it was accepted or overtaken, or since when it waits."""
    receiver: str = ""
    """Empty in rows of format 1, which are those of `drift.webhook_url`."""
    entry: int = 0
    """Its place among the alert's notices to that receiver."""
    waiting: bool = False
    overtaken: bool = False
    """Later news was sent in its place."""
    due_at: datetime | None = None
    labels: dict[str, str] = {}
    """What the receiver knows the alert by. They outlast an alert whose import is undone."""
    headline: str = ""
    """A hash of the signal and slices that it named."""

    @property
    def to(self) -> str:
        return self.receiver or WEBHOOK

    @property
    def due(self) -> datetime:
        return self.due_at or self.at

    @property
    def fires(self) -> bool:
        return self.state in ("warn", "page")

    @property
    def ends(self) -> bool:
        return self.state in ("resolved", "accepted")


class ReceiverRow(Row):
    """Since when a receiver has been in the settings, and why the last attempt at it failed."""

    table = Table("alert_receivers", owner="drift", order_by="receiver", retention=(), erase_by=())
    receiver: str
    since: datetime
    problem: str = ""


def notices_of(store: Store, alert_ids: Iterable[str]) -> list[Notice]:
    """The oldest first."""
    return sorted(store.among(Notice, "alert_id", alert_ids), key=lambda each: (each.entry, each.at))


def unfinished(store: Store, names: Sequence[str], recent: datetime) -> list[str]:
    """The alerts of whose end one of these receivers has yet to hear, or heard recently."""
    sql = f"""SELECT DISTINCT alert_id FROM alert_deliveries WHERE {RECEIVER} IN {{names:Array(String)}}
        GROUP BY alert_id, {RECEIVER}
        HAVING argMax(state, (entry, at)) NOT IN ('resolved', 'accepted')
            OR max(waiting) OR max(at) > {{recent:{MOMENT}}}"""
    return [row["alert_id"] for row in store.query(sql, names=list(names), recent=recent)]


def receiver_rows(store: Store) -> dict[str, ReceiverRow]:
    return {row.receiver: row for row in store.where(ReceiverRow)}
