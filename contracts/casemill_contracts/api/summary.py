"""Comparing slices of a selection, and finding what sets a selection apart."""

from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from casemill_contracts.api.assembly import Moment, Selection
from casemill_contracts.api.base import Reply
from casemill_contracts.conditions import FLAGS, MAX_CHARS, PEOPLE
from casemill_contracts.dimensions import DIMENSIONS, TOPIC
from casemill_contracts.estimate import Estimate

SUMMARY_BY = (*DIMENSIONS, TOPIC, "agent", "failed_tool", "error", "finish_reason", *FLAGS, *PEOPLE, "origin")
MAX_SLICES = 500

MeasureName = Literal[
    "error_rate",
    "tool_failure_rate",
    "p50_latency_ms",
    "p95_latency_ms",
    "mean_input_tokens",
    "mean_output_tokens",
    "mean_cost_usd",
    "good_feedback_rate",
    "pass_rate",
]
MEASURES: tuple[MeasureName, ...] = get_args(MeasureName)


def _dimension(name: str | None) -> str | None:
    field, _, key = (name or "").partition(".")
    if not name or name in SUMMARY_BY or (field == "attributes" and key and not set(key) & set("=!<>")):
        return name or None
    raise ValueError(f"the dimension must be attributes.KEY or one of {', '.join(SUMMARY_BY)}")


class SummaryQuery(Selection):
    """Without `by` or `at`, the whole selection is one slice."""

    by: Annotated[str | None, Field(max_length=200), AfterValidator(_dimension)] = None
    """A dimension, such as `model`, `agent`, `error` or `attributes.plan`."""
    at: Moment = None
    """Compare the requests before this moment with those from it on."""
    reference: str | None = Field(None, max_length=MAX_CHARS)
    """The value that the others are compared with. Unless given: `before`, an older version, or the largest."""
    limit: int = Field(50, ge=1, le=MAX_SLICES)
    """How many of the largest slices to give."""

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if self.by and self.at:
            raise ValueError("compare by a dimension or around a moment, not both")
        return self


class SliceMeasure(Reply):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    """The 95% interval, by session. It is null while there are too few sessions for one."""
    count: int = 0
    """The denominator: the requests that gave this fact, or the labels behind a pass rate."""
    difference: Estimate | None = None
    """This slice less the reference."""


class SliceSummary(Reply):
    """A null is unknown, and never zero. By model or agent, tokens and cost are those of its own steps."""

    slice: str | None
    """Such as `model=gpt-4o` or `period=after`. `model=` holds the requests that name none."""
    value: str
    selection: Selection
    """What selects its requests."""
    is_reference: bool
    requests: int
    """One that used two models, agents or tools is in the slice of each."""
    sessions: int
    errors: int
    error_rate: float | None
    tool_failures: int
    tool_failure_rate: float | None
    """The requests in which a tool failed, and their share of those that called one."""
    p50_latency_ms: float | None
    p95_latency_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    """These three are totals."""
    priced_requests: int
    """How many of the requests the cost covers."""
    good_feedback: int
    bad_feedback: int
    good_feedback_rate: float | None
    """Of the requests with either."""
    pass_rate: float | None
    """The weighted estimate from labels, as `/v1/quality` makes it."""
    pass_rate_note: str
    """Why there is none, or what it leaves out."""
    measures: dict[MeasureName, SliceMeasure]
    """Each rate, quantile and mean, with its denominator, its interval and its difference."""


class Summary(Reply):
    slices: list[SliceSummary]
    """The largest first, or `before` and then `after`."""
    left_out: int
    """How many smaller slices there are."""


class Departure(Reply):
    """A value that the selection has plainly more or less often than the rest."""

    dimension: str
    condition: str
    """Such as `model=gpt-4o` or `latency_ms>=3000`."""
    requests: int
    """Those of the selection that meet it."""
    share: Estimate
    rest_requests: int
    rest_share: Estimate
    difference: Estimate
    """In shares, with a 95% interval by session."""
    follows: bool
    """It is a usual consequence of what the filter asks for, and so is listed last."""


class Differences(Reply):
    requests: int
    rest_requests: int
    against: Literal["rest", "before"]
    """A selection of a range alone has no rest, and is set against as long a time before it."""
    rest_since: datetime | None
    rest_until: datetime | None
    tested: int
    """How many values were looked at."""
    fixed: list[str]
    """The dimensions that were left out because the filter names them."""
    departures: list[Departure]
    """By dimension, that which departs most first."""
