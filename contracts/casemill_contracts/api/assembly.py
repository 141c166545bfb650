"""The text-free facts of requests."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.base import FIRST, Origin
from casemill_contracts.columns import Dimension
from casemill_contracts.conditions import MAX_CHARS, Condition, Where, parse_condition
from casemill_contracts.duration import ALL_TIME, ago

MAX_PHRASE_CHARS = 500
Sort = Literal["newest", "oldest", "latency", "cost", "tokens"]


def _in_utc(moment: datetime | None) -> datetime | None:
    if moment and not 1970 <= moment.year < 2200:
        raise ValueError("give a time between 1970 and 2200")
    return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))


def _read_moment(given: object, as_datetime: ValidatorFunctionWrapHandler) -> Any:
    try:
        return None if given == ALL_TIME else as_datetime(ago(given) or None)
    except ValidationError:
        raise ValueError(
            "give a date or time such as 2026-03-01T14:00, how long ago such as 24h or 7d, "
            "or today, yesterday or all"
        ) from None


Moment = Annotated[datetime | None, WrapValidator(_read_moment), AfterValidator(_in_utc)]
"""An ISO date or time, in UTC unless it says otherwise; how long ago, as `24h`; `today`, `yesterday` or `all`."""
_Name = Annotated[str | None, StringConstraints(max_length=MAX_CHARS)]


class Selection(Arguments):
    """Some requests. All that is given must hold, and ids are as the application sent them or as stored."""

    app: _Name = None
    since: Moment = None
    """An ISO date or time, or how long ago: `24h` or `7d`."""
    until: Moment = None
    """Itself left out."""
    where: Where = ()
    """Conditions, such as `model=gpt-4o`, `latency_ms>3000` or `label=fail`."""
    search: Annotated[str | None, StringConstraints(strip_whitespace=True, max_length=MAX_PHRASE_CHARS)] = (
        None
    )
    """A phrase in the kept text. It needs a role that may read text."""
    session: _Name = None
    user: _Name = None

    def conditions(self) -> list[Condition]:
        """All of it but the times and the phrase."""
        named = {"app": self.app, "session": self.session, "user": self.user}
        given = (Condition(field, "", "=", value) for field, value in named.items() if value)
        return [*given, *map(parse_condition, self.where)]

    def query(self) -> dict[str, Any]:
        """The parameters of an address that has this selection."""
        given = self.model_dump(mode="json", include=set(Selection.model_fields))
        return {name: value for name, value in given.items() if value}


class CheckedSelection(Selection):
    """A selection that refuses a reversed time range."""

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("the time range must end after it starts")
        return self


class RequestFilter(CheckedSelection):
    model: _Name = None
    tenant: _Name = None
    request_id: _Name = None
    failed: bool | None = None
    sort: Sort = "newest"
    """By latency, cost or tokens, the highest come first."""
    limit: int | None = Field(default=None, ge=1, le=10**9)

    def conditions(self) -> list[Condition]:
        short = {"model": self.model, "tenant": self.tenant, "id": self.request_id}
        failed = [] if self.failed is None else [Condition("error", "", "=" if self.failed else "!=", "*")]
        given = (Condition(field, "", "=", value) for field, value in short.items() if value is not None)
        return [*super().conditions(), *given, *failed]


ListingFormat = Literal["jsonl", "spaced", "flat", "csv"]


class RequestListing(RequestFilter):
    format: ListingFormat = "jsonl"
    """`spaced` is JSON as the command prints it. In `flat` and `csv`, a list or a mapping is a string of JSON."""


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
    topic_id: Dimension = ""
    """What the user asked about. Empty until topics have been found, and for a request that fits none."""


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
