"""Listing requests with their feedback."""

from collections.abc import Iterator

from casemill.platform.db.store import Store
from casemill.traffic.assembly.feedback import feedback_of
from casemill_contracts.api.assembly import ListedRequest, RequestFilter

_CONDITIONS = {
    "app": "app = {app:String}",
    "model": "model = {model:String}",
    "tenant": "tenant = {tenant:String}",
    "request_id": "has(aliases, {request_id:String})",
    "since": "started_at >= {since:DateTime64(6, 'UTC')}",
    "until": "started_at < {until:DateTime64(6, 'UTC')}",
    "failed": "(error IS NOT NULL) = {failed:Bool}",
}


def listed_requests(store: Store, wanted: RequestFilter) -> Iterator[ListedRequest]:
    given = wanted.model_dump(exclude_none=True)
    where = " AND ".join(_CONDITIONS[name] for name in given if name in _CONDITIONS) or "1"
    order = "ORDER BY started_at DESC, app, request_id"
    chosen = f"{where} {order} LIMIT {{limit:UInt64}}" if wanted.limit else where
    return store.stream(
        ListedRequest,
        f"SELECT * FROM (SELECT * FROM requests WHERE {chosen}) AS r "
        f"LEFT JOIN ({feedback_of(chosen)}) AS f USING trace_key {order} SETTINGS max_block_size = 8192",
        **given,
    )
