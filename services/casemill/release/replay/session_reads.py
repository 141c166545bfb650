"""What production read elsewhere in a case's session. A run freezes it, and erasing its request takes it away."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from pydantic import BaseModel

from casemill.lib.graders.calls import is_write, recorded_results
from casemill.lib.ids import derive_id
from casemill.platform.db.store import Store, chunks
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.privacy.known_values import KnownValues
from casemill.release.replay.tables.manifest import RunCase
from casemill.release.replay.tool_results import call_key
from casemill.review.curation.public import sealed_samples
from casemill.traffic.redaction.public import open_reads
from casemill_contracts.chat import FunctionCall
from casemill_contracts.stubs import SessionRead

NEAREST_REQUESTS = 20
_CASES_AT_ONCE = 100


class _Request(BaseModel):
    trace_key: str
    sample_id: str
    request_id: str
    app: str
    session_id: str
    tenant: str
    user_id: str
    started_at: datetime
    tools: list[str]


def with_session_reads(caller: Caller, cases: Sequence[RunCase]) -> list[RunCase]:
    sealed = set(sealed_samples(caller.context.store))
    batches = (cases[start : start + _CASES_AT_ONCE] for start in range(0, len(cases), _CASES_AT_ONCE))
    found = [case for batch in batches for case in _with_reads(caller, batch, sealed)]
    # The deep pass takes a while, and an erasure ordered meanwhile could not find these copies.
    erased = caller.context.store.barrier.keys()
    return [new if erased.isdisjoint(new.lenders) else old for old, new in zip(cases, found, strict=True)]


def _with_reads(caller: Caller, cases: Sequence[RunCase], sealed: set[str]) -> Iterator[RunCase]:
    context = caller.context
    own = {
        each.sample_id: each for each in _requests(context.store, "sample_id", {c.sample_id for c in cases})
    }
    sessions = defaultdict[tuple[str, str], list[_Request]](list)
    for each in _requests(context.store, "session_id", {each.session_id for each in own.values()}):
        if not all(map(is_write, each.tools)):
            sessions[each.app, each.session_id].append(each)

    def lenders(case: RunCase) -> list[_Request]:
        """The nearest before it, then the nearest after it. A holdout lends only to its own."""
        if (request := own.get(case.sample_id)) is None:
            return []
        others = (
            each
            for each in sessions[request.app, request.session_id]
            if _may_lend(context, each, request, case)
            and (each.sample_id not in sealed or request.sample_id in sealed)
        )
        nearest = sorted(others, key=lambda each: abs(each.started_at - request.started_at))
        return sorted(nearest[:NEAREST_REQUESTS], key=lambda each: each.started_at > request.started_at)

    asked = [(case, lenders(case)) for case in cases]
    reads = open_reads(caller, {each.trace_key for _, others in asked for each in others})
    for case, others in asked:
        yield _borrowing(context, case, own[case.sample_id], others, reads) if others else case


def _borrowing(
    context: Context,
    case: RunCase,
    request: _Request,
    others: Sequence[_Request],
    reads: Mapping[str, Sequence[tuple[FunctionCall, str]]],
) -> RunCase:
    known = {call_key(call) for _, call, text in recorded_results(case.conversation) if text is not None}
    values, kept, lenders = KnownValues(context.key, case.conversation), [], set()
    for other in others:
        later = other.started_at > request.started_at
        # Of a call that a request repeats, the result that is nearest in time.
        for call, text in reads.get(other.trace_key, [])[:: 1 if later else -1]:
            read = SessionRead(call=call, result=text, request_id=other.request_id, later=later)
            if call_key(call) not in known:
                known.add(call_key(call))
                kept.append(values.removed_from(read))
                lenders.add(other.trace_key)
    keys = tuple(sorted(lenders))
    loan_id = derive_id("loan", case.case_id, keys) if keys else ""
    return case.model_copy(update={"session_reads": tuple(kept), "lenders": keys, "loan_id": loan_id})


def _may_lend(context: Context, other: _Request, request: _Request, case: RunCase) -> bool:
    """Two tenants, or two users, may use one id for different sessions."""
    tenants = {context.key.hidden(each.tenant) for each in (other, request, case)}
    users = {other.user_id, request.user_id} - {""}
    return other.trace_key != request.trace_key and len(tenants) == 1 and len(users) <= 1


def _requests(store: Store, column: str, keys: set[str]) -> list[_Request]:
    sql = f"""
        SELECT {", ".join(_Request.model_fields)} FROM requests
        WHERE {column} IN {{keys:Array(String)}} ORDER BY started_at, trace_key
    """
    return [row for part in chunks(keys - {""}) for row in store.select(_Request, sql, keys=part)]
