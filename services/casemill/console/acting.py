"""Queueing requests, making cases of them and flagging them: one, or all that a selection matches.

None of it can bias the quality estimate. A request is drawn as `manual`, which keeps it out of the estimate, and
tells the estimate that one of its own draws may have been labelled ahead of its turn. No label is made up.
"""

from collections.abc import Sequence

from casemill.lib.errors import Conflict, Forbidden, NotFound, TooLarge, Unavailable
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.review.curation.public import case_id_of, cases_of_samples, make_cases
from casemill.review.labeling.public import FOR_PEOPLE, flag_requests, lease_sample
from casemill.review.sampling.public import DrawRow, pick, with_text
from casemill.traffic.assembly.public import RequestRow, matching
from casemill.traffic.redaction.public import content_hashes, withdrawn_among
from casemill_contracts.api.access import Role
from casemill_contracts.api.actions import (
    MAX_AT_ONCE,
    WHY_NOT,
    ActedOn,
    Action,
    ActionOutcome,
    RequestAction,
    Result,
)
from casemill_contracts.topics import DRAWS

_ROLES: dict[Action, tuple[Role, ...]] = {
    "queue": (Role.CURATOR, Role.RELEASE),
    "case": (Role.CURATOR,),
    "flag": (Role.CURATOR,),
}
_PATIENCE_SECONDS = 60.0


def offered(caller: Caller) -> list[Action]:
    """Cases span all tenants."""
    allowed = (action for action, roles in _ROLES.items() if caller.may(*roles))
    return [action for action in allowed if not (action == "case" and caller.context.tenants)]


def act(caller: Caller, wanted: RequestAction) -> ActionOutcome:
    """It is safe to repeat: what has been done is reported as `already`."""
    action, context = wanted.action, caller.context
    caller.require(*_ROLES[action])
    if action not in offered(caller):
        raise Forbidden("Cases span all tenants, and your access is limited to some.")
    requests = _chosen(caller, wanted)
    results = results_of(context, action, requests)
    due = [request for request in requests if results[request.trace_key] == "done"]
    others = _others_in_sessions(context, due) if action == "flag" else 0
    if due and not wanted.dry_run:
        if action == "flag":
            flag_requests(caller, [request.facts for request in due], wanted.kind)
        elif action == "queue":
            pick(caller, due)
        else:
            ready = _as_samples(caller, due)
            caller.audit("case.pick", map(case_id_of, ready))
            make_cases(context, ready, caller.name)
            results |= {request.trace_key: "no_text" for request in due if request.sample_id not in ready}
    rows = [
        ActedOn(
            **request.model_dump(include={"trace_key", "app", "request_id", "sample_id"}),
            result=(result := results[request.trace_key]),
            case_id=case_id_of(request.sample_id) if action == "case" and result not in WHY_NOT else "",
        )
        for request in requests
    ]
    return ActionOutcome(requests=rows, others=others)


def start_labeling(caller: Caller, request: RequestRow) -> bool:
    """Make it a sample, and lease its task to the caller. False if it needs no label from them."""
    if why := WHY_NOT.get(hindrances(caller.context, [request]).get(request.trace_key, "")):
        raise Conflict(f"It cannot be labelled, because it is {why}.")
    if not _as_samples(caller, [request]):
        raise Conflict("It cannot be labelled, because its text could not be redacted.")
    return lease_sample(caller, request.sample_id)


def hindrances(context: Context, requests: Sequence[RequestRow]) -> dict[str, Result]:
    """Why some of these cannot become samples now."""
    store, now = context.store.unfiltered, context.now()
    withdrawn = withdrawn_among(context, [request.facts for request in requests])
    kept = with_text(store, (request.trace_key for request in requests))
    found: dict[str, Result] = {}
    for request in requests:
        if request.sample_id in withdrawn:
            found[request.trace_key] = "withdrawn"
        elif request.trace_key not in kept or request.unreplayable == "no_content":
            found[request.trace_key] = "no_text"
        elif request.running(now, context.settings.grace):
            found[request.trace_key] = "running"
    return found


def results_of(context: Context, action: Action, requests: Sequence[RequestRow]) -> dict[str, Result]:
    """What the action would come to for each, by trace key."""
    store, ids = context.store.unfiltered, [request.sample_id for request in requests]
    hindered = hindrances(context, requests)
    if action == "flag":
        return {
            r.trace_key: "already" if hindered.get(r.trace_key) == "withdrawn" else "done" for r in requests
        }
    if action == "queue":
        had = {
            draw.sample_id for draw in store.among(DrawRow, "sample_id", ids) if draw.purpose in FOR_PEOPLE
        }
        hindered = {key: why for key, why in hindered.items() if why != "running"}  # its draw waits for it
    else:
        had = {
            each.sample_id
            for each in cases_of_samples(store, ids)
            if each.case_id == case_id_of(each.sample_id)
        }
    return {
        r.trace_key: hindered.get(r.trace_key) or ("already" if r.sample_id in had else "done")
        for r in requests
    }


def _chosen(caller: Caller, wanted: RequestAction) -> list[RequestRow]:
    store = caller.context.store
    if wanted.selection is None:
        found = store.among(RequestRow, "trace_key", wanted.trace_keys)
        if not found:
            raise NotFound("None of these requests exists. They may have been erased.")
    else:
        condition, parameters = matching(caller, wanted.selection)
        count = int(store.scalar(f"SELECT count() FROM requests WHERE {condition}", **parameters))
        if count > MAX_AT_ONCE:
            raise TooLarge(
                f"{count:,} requests match, and at most {MAX_AT_ONCE} can be handled at once. "
                "Shorten the time range or add a condition."
            )
        found = store.where(RequestRow, f"{condition} LIMIT {MAX_AT_ONCE}", **parameters)
    erased = store.barrier.keys()
    return sorted((r for r in found if r.trace_key not in erased), key=lambda r: r.started_at, reverse=True)


def _as_samples(caller: Caller, requests: Sequence[RequestRow]) -> set[str]:
    """Draw them, wait for the deep pass, and return the ids of the samples that it made."""
    context, ids = caller.context, {request.sample_id for request in requests}
    store = context.store.unfiltered
    pick(caller, requests)
    is_late = len(content_hashes(store, ids)) < len(ids) and not context.pipeline.settle(
        _PATIENCE_SECONDS, DRAWS
    )
    ready = set(content_hashes(store, ids))
    if is_late and ready < ids:
        raise Unavailable("The text is still being redacted. It is safe to try again in a minute.")
    return ready


def _others_in_sessions(context: Context, requests: Sequence[RequestRow]) -> int:
    in_sessions = [request for request in requests if request.session_id]
    sql = """
        SELECT count() FROM requests WHERE session_id IN {sessions:Array(String)}
            AND concat(app, '/', session_id) IN {pairs:Array(String)}
    """
    sessions = sorted({request.session_id for request in in_sessions})
    pairs = sorted({f"{request.app}/{request.session_id}" for request in in_sessions})
    return int(context.store.scalar(sql, sessions=sessions, pairs=pairs)) - len(in_sessions) if pairs else 0
