"""The embedded transport's stand-in for topics: one ordered log, and a cursor for each step."""

from datetime import datetime
from typing import Annotated

from casemill.platform.db.mutations import mutate
from casemill.platform.db.store import Store
from casemill.platform.db.table import BUSY, Row, Table
from casemill.platform.tables.dead_letters import waiting
from casemill_contracts.columns import Column, Dimension


class OutboxEntry(Row):
    """An event that waits for its consumers. It is dropped once they have all passed it.

    No position is written twice, so reads skip the merge.
    """

    table = Table(
        "outbox",
        owner="platform",
        order_by="position",
        retention=(),
        erase_by=(),
        journaled=True,
        settings=BUSY,
    )
    position: int
    topic: Dimension
    payload: str
    traceparent: str
    published_at: datetime


class Cursor(Row):
    """The last outbox position that a step has handled."""

    table = Table(
        "cursors", owner="platform", order_by="step", keep_highest="position", retention=(), erase_by=()
    )
    step: str
    position: Annotated[int, Column("UInt64")]


def heads(store: Store) -> dict[str, int]:
    """The last position of each topic."""
    rows = store.query("SELECT topic, max(position) AS head FROM outbox GROUP BY topic SETTINGS final = 0")
    return {row["topic"]: row["head"] for row in rows}


def entries(store: Store, topics: list[str], after: int, through: int, limit: int) -> list[OutboxEntry]:
    return store.where(
        OutboxEntry,
        "position > {after:Int64} AND position <= {through:Int64} AND topic IN {topics:Array(String)} "
        "ORDER BY position LIMIT {limit:UInt32} SETTINGS final = 0",
        topics=topics,
        after=after,
        through=through,
        limit=limit,
    )


def unread(store: Store, topic: str, after: int) -> tuple[int, datetime | None]:
    """How many entries of a topic follow a position, and when the first was published."""
    row = store.query(
        "SELECT count() AS entries, minOrNull(published_at) AS oldest FROM outbox "
        "WHERE position > {after:Int64} AND topic = {topic:String} SETTINGS final = 0",
        topic=topic,
        after=after,
    )[0]
    return row["entries"], row["oldest"] and datetime.fromisoformat(row["oldest"])


def is_behind(store: Store, step: str, topic: str) -> bool:
    """Whether a topic has entries that a step has not handled."""
    sql = """SELECT (SELECT max(position) FROM outbox WHERE topic = {topic:String} SETTINGS final = 0)
        > (SELECT max(position) FROM cursors WHERE step = {step:String})"""
    return bool(store.scalar(sql, step=step, topic=topic))


def drop_through(store: Store, position: int) -> None:
    """Drop handled entries, but not those that wait to be redriven."""
    mutate(
        store,
        "outbox",
        "DELETE WHERE position <= {position:Int64} AND position NOT IN {kept:Array(Int64)}",
        position=position,
        kept=[letter.offset for letter in waiting(store)],
    )
