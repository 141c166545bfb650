"""The topics, what people decided about them, and how far the last update has come."""

from datetime import datetime
from typing import Annotated, Any

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill_contracts.columns import Column, Dimension


def _table(name: str, order_by: str) -> Table:
    """These hold nothing that fewer than three people wrote, and span tenants."""
    return Table(name, "topics", order_by, retention=(), erase_by=(), tenant_filter="1")


class TopicRow(Row):
    """A group of questions that mean much the same. It is deleted once no stored request has it."""

    table = _table("topics", "topic_id")
    topic_id: str
    number: Annotated[int, Column("UInt32")]
    embedder: Dimension
    vector: str
    """Its centre. It never moves, so that an id keeps its meaning."""
    words: tuple[str, ...] = ()
    title: str = ""
    """The first name that its words gave it, or a model's."""
    by_model: bool = False
    found_at: datetime
    emerged: bool = False
    """Earlier traffic had little of it. Otherwise it was there from the start, or was part of another."""


class DecisionRow(Row):
    """A person's name for a topic, and the topic into which they merged it. Every version is kept."""

    table = _table("topic_decisions", "topic_id, version")
    topic_id: str
    version: Annotated[int, Column("UInt32")]
    title: str = ""
    into_id: str = ""
    by: str
    at: datetime


class ClassifierRow(Row):
    """The weights that give a request its topic, by hashes of words."""

    table = _table("topic_sorters", "name")
    name: Dimension = "current"
    at: datetime
    vector: str


class UpdateRow(Row):
    """The last search for topics."""

    table = _table("topic_updates", "name")
    name: Dimension = "last"
    at: datetime
    """It read the requests that had arrived by then."""
    sessions: int
    """How many it could choose from."""
    since: datetime
    """Requests from this arrival on are given their topics again."""
    gained: Annotated[tuple[str, ...], Column("Array(LowCardinality(String))")] = ()
    """The topics that it found."""
    after_key: str | None = ""
    """The trace key up to which that is done. Null once all are."""


class ProblemRow(Row):
    """Why the last search for topics, or for their names, was incomplete. Empty if it was not."""

    table = _table("topic_problems", "name")
    name: Dimension
    at: datetime
    error: str


def last_update(store: Store) -> UpdateRow | None:
    return store.first(UpdateRow, "1")


def latest_decisions(store: Store) -> dict[str, DecisionRow]:
    return {row.topic_id: row for row in store.where(DecisionRow, "1 ORDER BY version")}


def described(store: Store) -> list[dict[str, Any]]:
    """The topics without their centres, the oldest first."""
    return store.query("SELECT * EXCEPT vector FROM topics ORDER BY number")
