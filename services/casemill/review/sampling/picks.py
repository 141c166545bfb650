"""Samples that a person asks for, by id or by filter."""

from collections import defaultdict
from collections.abc import Sequence

from casemill.lib.ids import content_hash, derive_id
from casemill.platform.db.table import UNSAMPLED_TEXT_DAYS
from casemill.platform.stage import Ref
from casemill.platform.web.auth import Caller
from casemill.review.sampling.candidates import undrawn
from casemill.review.sampling.draws import outside_frames, record
from casemill.review.sampling.tables.draws import DrawRow
from casemill.traffic.assembly.public import RequestRow
from casemill_contracts.api.sampling import PickedRequest, TargetedDraw


def pick(caller: Caller, requests: Sequence[RequestRow]) -> list[DrawRow]:
    """Draw those of the requests that have text, for people to label and outside the estimate."""
    draws = outside_frames(caller.context, requests, "manual", Ref("person", caller.name))
    _commit(caller, "sample.add", draws)
    return draws


def add_by_id(caller: Caller, request_ids: Sequence[str], app: str | None) -> list[PickedRequest]:
    context = caller.context
    # An id that held personal data is stored as its keyed hash.
    asked = {stored: id_ for id_ in request_ids for stored in (id_, context.key.pseudonym(id_))}
    found: dict[str, list[RequestRow]] = defaultdict(list)
    for request in context.store.among(RequestRow, "request_id", asked):
        if app in (None, request.app):
            found[asked[request.request_id]].append(request)
    unique = [requests[0] for requests in found.values() if len(requests) == 1]
    drawn = {draw.trace_key: draw for draw in pick(caller, unique)}
    return [_picked(id_, found[id_], drawn) for id_ in dict.fromkeys(request_ids)]


def _picked(request_id: str, requests: Sequence[RequestRow], drawn: dict[str, DrawRow]) -> PickedRequest:
    match requests:
        case [request] if draw := drawn.get(request.trace_key):
            return PickedRequest(request_id=draw.request_id, sample_id=draw.sample_id, waiting=draw.waiting)
        case [request] if request.unreplayable == "no_content":
            problem = (
                "Its trace has no text. Turn on content capture, and export logs too if the text is there."
            )
        case [_]:
            problem = f"Its text is gone: a request that is not a sample keeps its text for {UNSAMPLED_TEXT_DAYS} days."
        case []:
            problem = "No request has this id. `casemill requests list` shows the ids."
        case _:
            apps = ", ".join(sorted({request.app for request in requests}))
            problem = f"Several applications use this id ({apps}). Name one with --app."
    return PickedRequest(request_id=request_id, problem=problem)


def draw_by_filter(caller: Caller, hunt: TargetedDraw) -> list[DrawRow]:
    context = caller.context
    requests = undrawn(caller, hunt, hunt.count)
    # Keyed, because the filter can hold a person's id or a phrase.
    source = Ref("filter", derive_id("flt", context.key.digest("filter", content_hash(hunt.query()))))
    draws = outside_frames(context, requests, "targeted", source)
    _commit(caller, "sample.draw", draws)
    return draws


def _commit(caller: Caller, action: str, draws: Sequence[DrawRow]) -> None:
    caller.audit(action, (draw.sample_id for draw in draws))
    caller.context.pipeline.commit(action.replace("sample", "sampling"), record(draws))
