"""The requests that a replay of samples or of traffic can choose from."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import feedback_of, matching
from casemill.traffic.redaction.public import READABLE
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.replay import CaseSource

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


def requests_of(context: Context, source: CaseSource, most: int) -> list[Request]:
    condition, parameters = _selected(context, source)
    return requests_where(context.store, condition, most, **parameters)


def count_of(context: Context, source: CaseSource) -> int:
    condition, parameters = _selected(context, source)
    sql = f"SELECT count() FROM requests WHERE {condition} AND {READABLE}"
    return int(context.store.scalar(sql, **parameters))


def _selected(context: Context, source: CaseSource) -> tuple[str, dict[str, Any]]:
    selection = Selection(since=source.since, until=source.until, where=source.where)
    condition, parameters = matching(context, selection)
    return f"{SAMPLED if source.kind == 'samples' else HAS_TEXT} AND {condition}", parameters
