"""One request with its steps."""

from casemill.lib.errors import BadInput, NotFound
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.listing import listed_requests
from casemill_contracts.api.assembly import RequestFilter, ShownRequest, StepFacts

_MOST_NAMED = 10


def shown_request(caller: Caller, any_id: str, app: str | None) -> ShownRequest:
    store, stored = caller.context.store, caller.context.redactor.identifier
    wanted = RequestFilter(request_id=stored(any_id), app=app and stored(app), limit=_MOST_NAMED)
    found = list(listed_requests(caller, wanted))
    found = [each for each in found if each.request_id == wanted.request_id] or found
    if not found:
        raise NotFound("No request has that id, as its own or as that of its trace, a span or a response.")
    if len(apps := sorted({each.app for each in found})) > 1:
        raise BadInput(f"Several applications have a request with that id. Name one: {', '.join(apps)}.")
    if len(found) > 1:
        raise BadInput(
            f"Several requests have a span or response with that id: {', '.join(each.request_id for each in found)}."
        )
    sql = (
        "SELECT * FROM steps WHERE trace_key IN "
        "(SELECT trace_key FROM requests WHERE sample_id = {id:String}) ORDER BY position"
    )
    return ShownRequest(**dict(found[0]), steps=store.select(StepFacts, sql, id=found[0].sample_id))
