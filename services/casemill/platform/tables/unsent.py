"""Events that Kafka did not take wait in the store, so that the decision which they tell of is written whole."""

import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.platform.stage import Outcome
from casemill_contracts.base import Event
from casemill_contracts.columns import Column, Dimension
from casemill_contracts.topics import TOPIC_NAMED, topic_of


class UnsentEvent(Row):
    """An event that waits for Kafka to come back. Its payload goes once it has been sent."""

    table = Table(
        "unsent_events",
        owner="platform",
        order_by="event_id",
        keep_highest="sent",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
        settings={"min_age_to_force_merge_seconds": 300},
    )

    event_id: str
    at: datetime
    topic: Dimension
    payload: str
    sent: Annotated[int, Column("UInt8")] = 0


def keep_unsent(store: Store, events: Sequence[Event], now: datetime) -> None:
    store.insert(
        UnsentEvent(
            event_id=uuid.uuid4().hex,
            at=now + timedelta(microseconds=number),
            topic=topic_of(event).name,
            payload=event.model_dump_json(),
        )
        for number, event in enumerate(events)
    )


def unsent(store: Store) -> Outcome:
    """What sends them, in their order."""
    rows = store.where(UnsentEvent, "NOT sent ORDER BY at")
    return Outcome(
        events=[TOPIC_NAMED[row.topic].decode(row.payload.encode()) for row in rows],
        marks=[row.model_copy(update={"payload": "", "sent": 1}) for row in rows],
    )
