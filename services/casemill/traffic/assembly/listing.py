"""Listing requests with their feedback."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from casemill.lib.files.sheets import csv_heading
from casemill.lib.files.spellings import Spelling
from casemill.platform.db.lines import Changes, finished, line_sql
from casemill.platform.db.store import KEYS_PER_QUERY
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.platform.web.responses import CsvSheet
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.hooks import LABELS
from casemill.traffic.assembly.selection import Match, match_of
from casemill.traffic.assembly.sentences import facts_among, named_attributes, unflagged
from casemill.traffic.assembly.tenants import organisations
from casemill.traffic.assembly.topics import merges
from casemill.traffic.redaction.public import may_read
from casemill_contracts.api.assembly import ListedRequest, RequestFacts, RequestFilter, Sort

F = TypeVar("F", bound=RequestFacts)
M = TypeVar("M", bound=BaseModel)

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
    sql, parameters = _listing_sql(caller, wanted, ", ".join(ListedRequest.model_fields))
    return shown_to(caller, caller.context.store.stream(ListedRequest, sql, **parameters))


def listed_lines(caller: Caller, wanted: RequestFilter, spelling: Spelling) -> Iterator[bytes]:
    """The same as text, in blocks."""
    changes = _changes_for(caller)
    sql, parameters = _listing_sql(caller, wanted, line_sql(ListedRequest, spelling, changes))
    return finished(caller.context.store.blocks(sql, **parameters), ListedRequest, spelling, changes)


def listed_sheet(caller: Caller, wanted: RequestFilter, spelling: Spelling) -> CsvSheet:
    blocks = listed_lines(caller, wanted, spelling)
    first = csv_heading(ListedRequest.model_fields).encode() + next(blocks, b"")
    return CsvSheet("requests", blocks, first)


def _listing_sql(caller: Caller, wanted: RequestFilter, selected: str) -> tuple[str, dict[str, Any]]:
    match = match_of(caller, wanted)
    chosen, scope, parameters = match
    if wanted.limit and wanted.limit <= KEYS_PER_QUERY:
        found = caller.context.store.query(keys_sql(match, wanted.sort, wanted.limit), **parameters)
        chosen, scope, parameters = _BY_KEY, _BY_KEY, {"keys": [row["trace_key"] for row in found]}
    elif wanted.limit:
        chosen += f" {_order(wanted.sort)} LIMIT {wanted.limit:d}"
    return _with_feedback(selected, chosen, scope, wanted.sort), parameters


def requests_by_key(context: Context, trace_keys: Sequence[str], sort: Sort) -> list[PagedRequest]:
    sql = _with_feedback(", ".join(PagedRequest.model_fields), _BY_KEY, _BY_KEY, sort)
    rows = context.store.select(PagedRequest, sql, keys=trace_keys)
    return list(_changed(rows, {"tenant": _renaming(organisations(context))}))


def _with_feedback(selected: str, chosen: str, scope: str, sort: Sort) -> str:
    return (
        f"SELECT {selected} FROM (SELECT * FROM requests WHERE {chosen}) AS r "
        f"LEFT JOIN ({feedback_of(scope, many=True)}) AS f USING trace_key {_order(sort)} "
        "SETTINGS max_block_size = 8192"
    )


def labels_of(context: Context, sample_ids: Sequence[str]) -> dict[str, StandingLabel]:
    sql = f"SELECT sample_id, passed, codes FROM ({context.ask(LABELS)}) WHERE sample_id IN {{ids:Array(String)}}"
    return {row.sample_id: row for row in context.store.select(StandingLabel, sql, ids=sample_ids)}


def shown_to(caller: Caller, requests: Iterable[F]) -> Iterator[F]:
    return _changed(requests, _changes_for(caller))


def _changed(rows: Iterable[M], changes: Changes) -> Iterator[M]:
    for row in rows:
        yield row.model_copy(update={name: change(getattr(row, name)) for name, change in changes.items()})


def _renaming(names: Mapping[str, str]) -> Callable[[str], str]:
    return lambda stored: names.get(stored, stored)


def _changes_for(caller: Caller) -> Changes:
    context = caller.context
    named = named_attributes(context.settings)
    audit_once = cache(lambda: caller.audit("request.list", ["attributes that hold text"]))

    def attributes(stored: Mapping[str, str]) -> dict[str, str]:
        """Rows of format 1, and of an attribute that the settings no longer name, can hold text."""
        shown = unflagged(context, stored)
        facts = facts_among(shown, named)
        if len(facts) == len(shown) or not may_read(caller):
            return facts
        audit_once()
        return shown

    return {
        "tenant": _renaming(organisations(context)),
        "topic_id": _renaming(merges(context)),
        "attributes": attributes,
    }
