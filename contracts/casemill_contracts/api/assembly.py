"""The text-free facts of requests."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.base import FIRST, Origin
from casemill_contracts.columns import Dimension


class RequestFilter(Arguments):
    app: str | None = None
    model: str | None = None
    tenant: str | None = None
    request_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    failed: bool | None = None
    limit: int | None = Field(default=None, ge=1, le=10**9)


class RequestFacts(Reply):
    """A null is a fact that the trace did not give."""

    app: Dimension
    request_id: str
    sample_id: str
    trace_id: str = ""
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
    """Redacted labels, and the values of attributes that the settings name."""
    input_tokens: int | None = None
    """With the cached ones. Like the other counts, it is the sum over the steps."""
    output_tokens: int | None = None
    """With those spent on reasoning."""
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
    """Why it cannot be replayed: `no_content`, `truncated`, `remote_history`, `media`, `missing_tool_result`,
    `not_understood` or `withheld`; empty if it can."""
    unread: tuple[str, ...] = ()
    """What was not understood, such as `body`, `part:TYPE` or `attribute:NAME`."""
    agents: tuple[str, ...] = ()
    """Those that called a model."""
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    """Null unless the cost of every call that was answered is known."""


class StepFacts(Reply):
    """An agent, a model call, a tool call or a retrieval. A null is a fact that the trace did not give."""

    step_id: str
    """Its span's id, if it has a span."""
    parent_id: str = ""
    kind: Literal["agent", "model_call", "tool_call", "retrieval"]
    """The application's outermost span counts as an agent."""
    name: Dimension = ""
    agent: Dimension = ""
    model: Dimension = ""
    started_at: datetime | None = None
    duration_ms: float | None = None
    first_token_ms: float | None = None
    input_tokens: int | None = None
    """An agent has counts only if its calls gave none of their own."""
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    cost_source: Dimension = ""
    """`sender`, `settings` or `library`."""
    finish_reason: Dimension = ""
    error: str | None = None
    malformed: bool = False
    """A tool call's arguments are not JSON, or break the schema that the calling agent was given."""


class ListedRequest(RequestFacts):
    feedback: Annotated[dict[str, float], FIRST] = {}
    """The latest of each type."""
    categories: dict[str, str] = {}
    """The category of the latest feedback of each type, where that has one."""


class ShownRequest(ListedRequest):
    steps: list[StepFacts] = []


class ImportTotals(Reply):
    requests: int
    feedback: int
    unmatched_feedback: int
    removed: dict[str, int]
    """How many personal values of each type the fast pass found."""
    cost_usd: float | None = None
    priced_requests: int = 0
    """How many of the requests the cost covers."""
    unreplayable: dict[str, int] = {}
    """Requests, by reason."""
    unread: dict[str, int] = {}
    """Traces with something that was not understood, by cause. `no_model_call` counts those that gave no request."""
