"""The requests that a replay of samples or of traffic can choose from."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.traffic.assembly.public import feedback_of
from casemill.traffic.redaction.public import READABLE

SAMPLED = "sample_id IN (SELECT sample_id FROM samples)"
HAS_TEXT = f"({SAMPLED} OR trace_key IN (SELECT trace_key FROM conversations))"


class Request(BaseModel):
    trace_key: str
    sample_id: str
    unreplayable: str
    rootless_since: datetime | None
    error: str | None
    finish_reason: str
    safety_blocked: bool
    json_valid: bool | None
    repetitive: bool | None
    latency_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    feedback: dict[str, float]


def requests_where(store: Store, condition: str, most: int, **parameters: Any) -> list[Request]:
    """In an order that is random, and the same each time."""
    order = "ORDER BY cityHash64(sample_id)"
    chosen = f"SELECT * FROM requests WHERE {condition} AND {READABLE} {order} LIMIT {{most:UInt32}}"
    feedback = feedback_of(f"{condition} AND trace_key IN (SELECT trace_key FROM ({chosen}))")
    return store.select(
        Request,
        f"SELECT {', '.join(Request.model_fields)} FROM ({chosen}) AS chosen "
        f"LEFT JOIN ({feedback}) AS given USING trace_key {order}",
        most=most,
        **parameters,
    )


def requests_between(
    store: Store, since: datetime | None, until: datetime | None, most: int, *, sampled: bool
) -> list[Request]:
    condition = _between(SAMPLED if sampled else HAS_TEXT, since, until)
    return requests_where(store, condition, most, since=since, until=until)


def traffic_between(store: Store, since: datetime | None, until: datetime | None) -> int:
    sql = f"SELECT count() FROM requests WHERE {_between(HAS_TEXT, since, until)} AND {READABLE}"
    return int(store.scalar(sql, since=since, until=until))


def _between(condition: str, since: datetime | None, until: datetime | None) -> str:
    conditions = [condition]
    conditions += ["started_at >= {since:DateTime64(6, 'UTC')}"] if since else []
    conditions += ["started_at < {until:DateTime64(6, 'UTC')}"] if until else []
    return " AND ".join(conditions)
