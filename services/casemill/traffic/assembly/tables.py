"""Requests: their text-free facts, and their text while it is kept."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import (
    BUSY,
    TEXT_FREE_DAYS,
    UNSAMPLED_TEXT_DAYS,
    Column,
    Dimension,
    Retention,
    Row,
    Table,
)
from casemill.traffic.redaction.public import SampleFacts
from casemill_contracts.base import Origin
from casemill_contracts.chat import Conversation


class RequestRow(Row):
    """The text-free facts of one request. A null is a fact that the trace did not give.

    Rows are kept in time order. When a late span moves a request into another hour, assembly
    retracts the row in the old one.
    """

    table = Table(
        "requests",
        owner="assembly",
        order_by="toStartOfHour(started_at), trace_key",
        keep_highest="version",
        retracted_by="retracted",
        retention=(Retention(TEXT_FREE_DAYS, "arrived_at"),),
        erase_by=("trace_key",),
        indexes=(
            "by_arrival arrived_at TYPE minmax",
            "by_request request_id TYPE bloom_filter",
            "by_sample sample_id TYPE bloom_filter",
        ),
    )
    trace_key: str
    version: Annotated[int, Column("UInt32")] = 1
    """How many fragments it was built from."""
    retracted: Annotated[int, Column("UInt8")] = 0
    app: Dimension
    request_id: str
    sample_id: str
    trace_id: str = ""
    aliases: tuple[str, ...]
    """Every id by which feedback may name it: request id, trace id and response ids."""
    origin: Origin
    dialect: Dimension = "native"
    """The convention in which its model calls were written."""
    started_at: datetime
    arrived_at: datetime
    session_id: str = ""
    user_id: str = ""
    tenant: Dimension = ""
    model: Dimension = ""
    prompt_version: Dimension = ""
    language: Dimension = ""
    attributes: dict[str, str] = {}
    """Short redacted values, for slicing."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    input_chars: int | None = None
    """The length of what the user wrote."""
    output_chars: int | None = None
    latency_ms: float | None = None
    first_token_ms: float | None = None
    model_calls: int = 1
    error: str | None = None
    """A kind of error, such as `RateLimitError`, never its message."""
    finish_reason: Dimension = ""
    refused: bool | None = None
    repetitive: bool | None = None
    json_valid: bool | None = None
    """Null unless JSON was asked for or attempted."""
    cited: bool | None = None
    safety_blocked: bool = False
    tools: tuple[str, ...] = ()
    """One name for each tool call. The next two lists are parts of this one."""
    failed_tools: tuple[str, ...] = ()
    malformed_tools: tuple[str, ...] = ()
    """Calls whose arguments are not JSON or break the tool's schema."""
    findings: dict[str, int] = {}
    """How many personal values of each type the fast pass removed."""
    unreplayable: Dimension = ""
    """Why it cannot be replayed: `no_content`, `truncated`, `remote_history` or `media`; empty if it can."""


class ConversationRow(Row):
    """A request's text after the fast pass. Nobody reads it but the deep pass and topic drift."""

    table = Table(
        "conversations",
        owner="assembly",
        order_by="trace_key",
        keep_highest="version",
        retention=(Retention(UNSAMPLED_TEXT_DAYS, "arrived_at"),),
        erase_by=("trace_key",),
        settings={"index_granularity": 1024, **BUSY},
    )
    trace_key: str
    version: Annotated[int, Column("UInt32")] = 1
    arrived_at: datetime
    conversation: Conversation


def holders(store: Store, sample_ids: Iterable[str]) -> dict[str, str]:
    """The trace that first took each of these sample ids, and so its request id."""
    sql = (
        "SELECT sample_id, argMin(trace_key, (arrived_at, trace_key)) AS holder FROM requests "
        "WHERE sample_id IN {ids:Array(String)} GROUP BY sample_id SETTINGS final = 0"
    )
    return {
        row["sample_id"]: row["holder"] for ids in chunks(sample_ids) for row in store.query(sql, ids=ids)
    }


def with_their_text(store: Store, trace_keys: Iterable[str]) -> list[tuple[SampleFacts, Conversation | None]]:
    requests = {row.trace_key: row for row in store.among(RequestRow, "trace_key", trace_keys)}
    texts = {row.trace_key: row.conversation for row in store.among(ConversationRow, "trace_key", requests)}
    return [(SampleFacts.model_validate(vars(row)), texts.get(key)) for key, row in requests.items()]
