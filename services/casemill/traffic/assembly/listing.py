"""Listing requests with their feedback."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel, Field, create_model

from casemill.platform.db.store import Store
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.tables import RequestRow


class RequestFilter(BaseModel):
    app: str | None = None
    model: str | None = None
    tenant: str | None = None
    request_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    failed: bool | None = None
    limit: int | None = Field(default=None, ge=1, le=10**9)


_CONDITIONS = {
    "app": "app = {app:String}",
    "model": "model = {model:String}",
    "tenant": "tenant = {tenant:String}",
    "request_id": "has(aliases, {request_id:String})",
    "since": "started_at >= {since:DateTime64(6, 'UTC')}",
    "until": "started_at < {until:DateTime64(6, 'UTC')}",
    "failed": "(error IS NOT NULL) = {failed:Bool}",
}


# Not a subclass, which would be taken for a second table.
_Listed = create_model(
    "Listed",
    feedback=(dict[str, float], {}),
    **{name: (info.annotation, info) for name, info in RequestRow.model_fields.items()},  # type: ignore[call-overload]
)


def listed_requests(store: Store, wanted: RequestFilter) -> Iterator[BaseModel]:
    given = wanted.model_dump(exclude_none=True)
    where = " AND ".join(_CONDITIONS[name] for name in given if name in _CONDITIONS) or "1"
    order = "ORDER BY started_at DESC, app, request_id"
    chosen = f"{where} {order} LIMIT {{limit:UInt64}}" if wanted.limit else where
    return store.stream(
        _Listed,
        f"SELECT * FROM (SELECT * FROM requests WHERE {chosen}) AS r "
        f"LEFT JOIN ({feedback_of(chosen)}) AS f USING trace_key {order} SETTINGS max_block_size = 8192",
        **given,
    )
