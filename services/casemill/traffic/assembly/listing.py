"""Listing requests with their feedback."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TypeVar, cast

from pydantic import BaseModel

from casemill.platform.db.store import KEYS_PER_QUERY
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.hooks import LABELS
from casemill.traffic.assembly.selection import Match, match_of
from casemill.traffic.assembly.sentences import facts_among, named_attributes, unflagged
from casemill.traffic.assembly.tenants import organisations
from casemill.traffic.assembly.topics import merges
from casemill.traffic.redaction.public import may_read
from casemill_contracts.api.assembly import ListedRequest, RequestFacts, RequestFilter, Sort

F = TypeVar("F", bound=RequestFacts)
L = TypeVar("L", bound="RequestFacts | PagedRequest")

_BY_KEY = "trace_key IN {keys:Array(String)}"
_SORTS: dict[Sort, str] = {
    "newest": "",
    "oldest": "started_at,",
    "latency": "latency_ms DESC,",
    "cost": "cost_usd DESC,",
    "tokens": "ifNull(input_tokens, 0) + ifNull(output_tokens, 0) DESC,",
}


class PagedRequest(BaseModel):
    """What a line of the console's list shows. Reading all columns of 50 scattered rows takes three times as long."""

    trace_key: str
    sample_id: str
    request_id: str
    started_at: datetime
    app: str
    tenant: str
    model: str
    other_models: tuple[str, ...]
    model_calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    latency_ms: float | None
    error: str | None
    failed_tools: tuple[str, ...]
    feedback: dict[str, float]
    categories: dict[str, str]


class StandingLabel(BaseModel):
    sample_id: str
    passed: bool
    codes: tuple[str, ...]


def _order(sort: Sort) -> str:
    return f"ORDER BY {_SORTS[sort]} started_at DESC, app, request_id"


def keys_sql(match: Match, sort: Sort, limit: int, offset: int = 0) -> str:
    return f"SELECT trace_key FROM requests WHERE {match.condition} {_order(sort)} LIMIT {limit:d} OFFSET {offset:d}"


def listed_requests(caller: Caller, wanted: RequestFilter) -> Iterator[ListedRequest]:
    """As this caller may see them."""
    match = match_of(caller, wanted)
    chosen, scope, parameters = match
    if wanted.limit and wanted.limit <= KEYS_PER_QUERY:
        found = caller.context.store.query(keys_sql(match, wanted.sort, wanted.limit), **parameters)
        chosen, scope, parameters = _BY_KEY, _BY_KEY, {"keys": [row["trace_key"] for row in found]}
    elif wanted.limit:
        chosen += f" {_order(wanted.sort)} LIMIT {wanted.limit:d}"
    sql = _with_feedback(ListedRequest, chosen, scope, wanted.sort)
    rows = caller.context.store.stream(ListedRequest, sql, **parameters)
    return shown_to(caller, rows)


def requests_by_key(context: Context, trace_keys: Sequence[str], sort: Sort) -> list[PagedRequest]:
    sql = _with_feedback(PagedRequest, _BY_KEY, _BY_KEY, sort)
    return list(_by_name(context, context.store.select(PagedRequest, sql, keys=trace_keys)))


def _with_feedback(row: type[BaseModel], chosen: str, scope: str, sort: Sort) -> str:
    return (
        f"SELECT {', '.join(row.model_fields)} FROM (SELECT * FROM requests WHERE {chosen}) AS r "
        f"LEFT JOIN ({feedback_of(scope, many=True)}) AS f USING trace_key {_order(sort)} "
        "SETTINGS max_block_size = 8192"
    )


def _by_name(context: Context, requests: Iterable[L]) -> Iterator[L]:
    names = organisations(context)
    for each in requests:
        name = names.get(each.tenant)
        yield cast(L, each.model_copy(update={"tenant": name})) if name else each


def labels_of(context: Context, sample_ids: Sequence[str]) -> dict[str, StandingLabel]:
    sql = f"SELECT sample_id, passed, codes FROM ({context.ask(LABELS)}) WHERE sample_id IN {{ids:Array(String)}}"
    return {row.sample_id: row for row in context.store.select(StandingLabel, sql, ids=sample_ids)}


def shown_to(caller: Caller, requests: Iterable[F]) -> Iterator[F]:
    """Rows of format 1, and of an attribute that the settings no longer name, can hold text."""
    named, audited = named_attributes(caller.context.settings), False
    merged = merges(caller.context)
    for request in _by_name(caller.context, requests):
        if request.topic_id in merged:
            request = request.model_copy(update={"topic_id": merged[request.topic_id]})
        if (shown := unflagged(caller.context, request.attributes)) != request.attributes:
            request = request.model_copy(update={"attributes": shown})
        facts = facts_among(request.attributes, named)
        if len(facts) < len(request.attributes):
            if not may_read(caller):
                request = request.model_copy(update={"attributes": facts})
            elif not audited:
                caller.audit("request.list", ["attributes that hold text"])
                audited = True
        yield request
