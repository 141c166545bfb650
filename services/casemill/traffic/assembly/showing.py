"""One request, with its steps and its text."""

from collections.abc import Sequence

from casemill.lib.errors import BadInput, NotFound
from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.comments import shown_feedback
from casemill.traffic.assembly.listing import listed_requests
from casemill.traffic.assembly.selection import matching
from casemill.traffic.assembly.step_text import from_conversation, from_spans
from casemill.traffic.assembly.tables import RequestRow
from casemill.traffic.redaction.public import Opened, fragments_of, open_request
from casemill_contracts.api.assembly import RequestFilter, ShownRequest, StepFacts
from casemill_contracts.api.texts import RequestText

_MOST_NAMED = 10
_UNKNOWN = "No request has that id, as its own or as that of its trace, a span or a response."


def find_request(caller: Caller, any_id: str, app: str | None = None) -> RequestRow:
    """By its trace key, or by any id that the application sent."""
    store = caller.context.store
    found = store.among(RequestRow, "trace_key", [any_id[:100]])
    if not found:
        condition, parameters = matching(caller, RequestFilter(request_id=any_id[:1000], app=app))
        found = store.where(
            RequestRow, f"{condition} ORDER BY started_at DESC LIMIT {_MOST_NAMED}", **parameters
        )
        own = caller.context.redactor.identifier(any_id[:1000])
        found = [each for each in found if each.request_id == own] or found
    erased = store.barrier.keys()
    if not (found := [each for each in found if each.trace_key not in erased]):
        raise NotFound(_UNKNOWN)
    if len(apps := sorted({each.app for each in found})) > 1:
        raise BadInput(f"Several applications have a request with that id. Name one: {', '.join(apps)}.")
    if len(found) > 1:
        raise BadInput(
            f"Several requests have a span or response with that id: {', '.join(each.request_id for each in found)}."
        )
    return found[0]


def steps_of(store: Store, trace_key: str) -> list[StepFacts]:
    sql = "SELECT * FROM steps WHERE trace_key = {key:String} ORDER BY position"
    return store.select(StepFacts, sql, key=trace_key)


def shown_request(caller: Caller, any_id: str, app: str | None) -> ShownRequest:
    row = find_request(caller, any_id, app)
    wanted = RequestFilter(
        request_id=row.request_id, app=row.app, since=row.started_at, sort="oldest", limit=_MOST_NAMED
    )
    for listed in listed_requests(caller, wanted):
        if listed.sample_id == row.sample_id:
            return ShownRequest(**dict(listed), steps=steps_of(caller.context.store, row.trace_key))
    raise NotFound(_UNKNOWN)


def opened_with_step(
    caller: Caller,
    trace_key: str,
    steps: Sequence[StepFacts],
    position: int | None,
    *,
    as_sampled: bool = False,
) -> Opened:
    """A request's text, and as its `part` that of one step, where it is known."""
    if position is None:
        return open_request(caller, trace_key, as_sampled=as_sampled)
    require_step(steps, position)
    stored = fragments_of(caller.context.store.unfiltered, [trace_key]).get(trace_key, [])
    opened = open_request(caller, trace_key, from_spans(stored, steps[position]), as_sampled=as_sampled)
    if opened.conversation and not opened.part:
        return opened._replace(part=from_conversation(opened.conversation, steps, position))
    return opened


def require_step(steps: Sequence[StepFacts], position: int) -> None:
    if not 0 <= position < len(steps):
        raise NotFound(f"The request has no such step. It has {len(steps):,}, which count from 0.")


def request_text(caller: Caller, any_id: str, app: str | None, position: int | None) -> RequestText:
    row = find_request(caller, any_id, app)
    steps = steps_of(caller.context.store, row.trace_key) if position is not None else []
    opened = opened_with_step(caller, row.trace_key, steps, position)
    return RequestText(
        request_id=row.request_id,
        sample_id=row.sample_id,
        state=opened.state,
        conversation=opened.conversation if position is None else opened.part,
        feedback=shown_feedback(caller, row.facts) if position is None else [],
    )
