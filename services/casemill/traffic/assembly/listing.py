"""Listing requests with their feedback."""

from collections.abc import Iterable, Iterator

from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.selection import matching
from casemill.traffic.assembly.sentences import facts_among, named_attributes
from casemill_contracts.api.access import Role
from casemill_contracts.api.assembly import ListedRequest, RequestFilter


def listed_requests(caller: Caller, wanted: RequestFilter) -> Iterator[ListedRequest]:
    where, parameters = matching(caller, wanted)
    order = "ORDER BY started_at DESC, app, request_id"
    chosen = f"{where} {order} LIMIT {wanted.limit:d}" if wanted.limit else where
    return caller.context.store.stream(
        ListedRequest,
        f"SELECT * FROM (SELECT * FROM requests WHERE {chosen}) AS r "
        f"LEFT JOIN ({feedback_of(chosen, many=True)}) AS f USING trace_key {order} SETTINGS max_block_size = 8192",
        **parameters,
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
