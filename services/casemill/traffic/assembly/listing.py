"""Listing requests with their feedback."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel

from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.hooks import LABELS
from casemill.traffic.assembly.selection import Match, match_of
from casemill.traffic.assembly.sentences import facts_among, named_attributes
from casemill.traffic.assembly.tenants import organisations
from casemill.traffic.redaction.public import may_read
from casemill_contracts.api.assembly import ListedRequest, RequestFilter, Sort

L = TypeVar("L", bound=ListedRequest)

_ONE_PAGE = 1000
_SORTS: dict[Sort, str] = {
    "newest": "",
    "oldest": "started_at,",
    "latency": "latency_ms DESC,",
    "cost": "cost_usd DESC,",
    "tokens": "ifNull(input_tokens, 0) + ifNull(output_tokens, 0) DESC,",
}


class PagedRequest(ListedRequest):
    trace_key: str
    other_models: tuple[str, ...]


class StandingLabel(BaseModel):
    sample_id: str
    passed: bool
    codes: tuple[str, ...]


class _Place(BaseModel):
    trace_key: str
    started_at: datetime


def _order(sort: Sort) -> str:
    return f"ORDER BY {_SORTS[sort]} started_at DESC, app, request_id"


def listed_requests(caller: Caller, wanted: RequestFilter) -> Iterator[ListedRequest]:
    """As this caller may see them."""
    match = match_of(caller, wanted)
    if wanted.limit and wanted.limit <= _ONE_PAGE:
        return iter(page_of_requests(caller, match, wanted.sort, wanted.limit))
    limited = f" {_order(wanted.sort)} LIMIT {wanted.limit:d}" if wanted.limit else ""
    sql = _with_feedback(match.condition + limited, feedback_of(match.scope, many=True), wanted.sort)
    return _shown_to(caller, caller.context.store.stream(ListedRequest, sql, **match.parameters))


def page_of_requests(
    caller: Caller, match: Match, sort: Sort, limit: int, offset: int = 0
) -> list[PagedRequest]:
    """The match is looked for once, and only this page's rows are read whole."""
    store = caller.context.store
    sql = f"SELECT trace_key, started_at FROM requests WHERE {match.condition} {_order(sort)}"
    if not (places := store.select(_Place, f"{sql} LIMIT {limit:d} OFFSET {offset:d}", **match.parameters)):
        return []
    chosen = (
        "trace_key IN {keys:Array(String)} AND toStartOfHour(started_at) IN {hours:Array(DateTime('UTC'))}"
    )
    parameters: dict[str, Any] = {
        "keys": [each.trace_key for each in places],
        "hours": sorted({f"{each.started_at:%Y-%m-%d %H}:00:00" for each in places}),
    }
    rows = store.select(PagedRequest, _with_feedback(chosen, feedback_of(chosen), sort), **parameters)
    return list(_shown_to(caller, rows))


def _with_feedback(chosen: str, feedback: str, sort: Sort) -> str:
    return (
        f"SELECT * FROM (SELECT * FROM requests WHERE {chosen}) AS r "
        f"LEFT JOIN ({feedback}) AS f USING trace_key {_order(sort)} SETTINGS max_block_size = 8192"
    )


def labels_of(context: Context, sample_ids: Sequence[str]) -> dict[str, StandingLabel]:
    sql = f"SELECT sample_id, passed, codes FROM ({context.ask(LABELS)}) WHERE sample_id IN {{ids:Array(String)}}"
    return {row.sample_id: row for row in context.store.select(StandingLabel, sql, ids=sample_ids)}


def _shown_to(caller: Caller, requests: Iterable[L]) -> Iterator[L]:
    """Rows of format 1, and of an attribute that the settings no longer name, can hold text."""
    named, audited = named_attributes(caller.context.settings), False
    tenants = organisations(caller.context)
    for request in requests:
        if request.tenant in tenants:
            request = request.model_copy(update={"tenant": tenants[request.tenant]})
        facts = facts_among(request.attributes, named)
        if len(facts) < len(request.attributes):
            if not may_read(caller):
                request = request.model_copy(update={"attributes": facts})
            elif not audited:
                caller.audit("request.list", ["attributes that hold text"])
                audited = True
        yield request
