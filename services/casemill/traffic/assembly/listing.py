"""Listing requests with their feedback."""

from collections.abc import Iterable, Iterator

from casemill.lib.ids import other_spellings
from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.sentences import facts_among, named_attributes
from casemill_contracts.api.access import Role
from casemill_contracts.api.assembly import ListedRequest, RequestFilter

_CONDITIONS = {
    "app": "app = {app:String}",
    "model": "model = {model:String}",
    "tenant": "tenant = {tenant:String}",
    "request_id": "hasAny(aliases, {request_id:Array(String)})",
    "since": "started_at >= {since:DateTime64(6, 'UTC')}",
    "until": "started_at < {until:DateTime64(6, 'UTC')}",
    "failed": "(error IS NOT NULL) = {failed:Bool}",
}


def listed_requests(store: Store, wanted: RequestFilter) -> Iterator[ListedRequest]:
    given = wanted.model_dump(exclude_none=True)
    if wanted.request_id is not None:
        given["request_id"] = [wanted.request_id, *other_spellings(wanted.request_id)]
    where = " AND ".join(_CONDITIONS[name] for name in given if name in _CONDITIONS) or "1"
    order = "ORDER BY started_at DESC, app, request_id"
    chosen = f"{where} {order} LIMIT {{limit:UInt64}}" if wanted.limit else where
    return store.stream(
        ListedRequest,
        f"SELECT * FROM (SELECT * FROM requests WHERE {chosen}) AS r "
        f"LEFT JOIN ({feedback_of(chosen)}) AS f USING trace_key {order} SETTINGS max_block_size = 8192",
        **given,
    )


def shown_to(caller: Caller, requests: Iterable[ListedRequest]) -> Iterator[ListedRequest]:
    """Rows of format 1, and of an attribute that the settings no longer name, can hold text."""
    named, audited = named_attributes(caller.context.settings), False
    for request in requests:
        facts = facts_among(request.attributes, named)
        if len(facts) < len(request.attributes):
            if not caller.may(Role.CURATOR, Role.RELEASE):
                request = request.model_copy(update={"attributes": facts})
            elif not audited:
                caller.audit("request.list", ["attributes that hold text"])
                audited = True
        yield request
