"""What to fix first: failure codes and topics, ranked by the failing requests that they stand for."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from casemill_contracts.api.base import Reply
from casemill_contracts.api.quality import NONE, LabelChoice, SliceQuality
from casemill_contracts.conditions import MAX_CHARS, equals

FailureBy = Literal["code", "topic"]
Direction = Literal["rising", "falling", "unclear"]


class FailureQuery(LabelChoice):
    app: str | None = Field(None, max_length=MAX_CHARS)
    by: tuple[FailureBy, ...] = ("code", "topic")
    snapshot: str | None = Field(None, max_length=200)
    """The regression set's id or alias. By default, the snapshot to which an alias was last pointed."""
    limit: int = Field(50, ge=1, le=1000)
    """How many codes to give, and how many topics."""
    examples: int = Field(3, ge=0, le=10)
    """How many failing requests to give for each."""


class Period(Reply):
    since: datetime
    until: datetime


class Trend(Reply):
    """How the share of requests that fail in this way changed between two periods."""

    before: float
    after: float
    low: float
    high: float
    """The 95% interval of `after - before`."""
    direction: Direction
    """`unclear` unless the change is beyond chance, given how many rows were looked at."""


class Example(Reply):
    request_id: str
    sample_id: str
    trace_key: str
    critical: bool
    picked: bool
    """A person, a filter or an alert picked it out."""
    opening: str | None = None
    """The first words of its question, for a role that may read text."""


class RunOutcomes(Reply):
    """Cases by how the candidate did. One has passed only if every attempt did."""

    passed: int
    failed: int
    ungraded: int


class FailureCoverage(Reply):
    cases: int = 0
    """Accepted cases."""
    in_review: int = 0
    """Cases that wait for their checks or for a curator."""
    in_snapshot: int = 0
    """Cases that a replay of the snapshot takes."""
    held_out: int = 0
    """Cases in the snapshot's holdout."""
    last_run: RunOutcomes | None = None
    """Null if that run had none of these cases. A sealed case is never counted here."""


class Failure(Reply):
    slice: str
    """Such as `code=tone`, `topic=TOPIC_ID` or `code=(none)`."""
    dimension: FailureBy
    value: str | None
    """Null for the failures without a code, or without a topic."""
    name: str
    estimate: float | None
    """The share of all requests that fail with this code, or in this topic."""
    low: float
    high: float
    failing: int | None
    """That share of the requests that the estimate speaks for."""
    failing_low: int
    failing_high: int
    failures: int
    """The failed labels that count in the estimate."""
    picked: int
    """Failed labels of picked requests. They do not count."""
    ahead: int
    """Failed labels of random samples that do not count yet."""
    critical: int
    """How many of all those labels are marked critical."""
    trend: Trend | None
    """Null unless both periods have an estimate, and labelers were offered the code throughout."""
    understated: bool = False
    """Some labels were given under a guideline that lacks this code."""
    coverage: FailureCoverage = FailureCoverage()
    examples: tuple[Example, ...]
    """Critical ones first, then the newest. None is in a sealed holdout."""

    @property
    def where(self) -> list[str]:
        """The conditions for its labelled requests."""
        return ["label=fail", equals(self.dimension, self.value) if self.value else f"{self.dimension}!=*"]


class LastRun(Reply):
    run_id: str
    snapshot_id: str
    candidate: str
    """`hidden` while the run is blind."""
    created_at: datetime


class Failures(Reply):
    overall: SliceQuality
    """The pass rate from the same labels, with the `reasons` for which there may be nothing to show."""
    rows: list[Failure]
    """Codes and then topics, the worst first. A failure with two codes is in both rows."""
    left_out: dict[FailureBy, int] = {}
    """How many rows lie beyond `limit`."""
    before: Period | None
    after: Period | None
    """What the trends compare."""
    guideline_changed: bool
    """Those periods were labelled under different versions of the guideline."""
    snapshot_id: str | None = None
    last_run: LastRun | None = None
    """The newest finished run of that snapshot, or else of any."""

    @property
    def notes(self) -> list[str]:
        said = self.overall.notes
        if self.rows and self.overall.estimate is None:
            said.append("Until there is an estimate, the order is that of the count of failed labels.")
        if self.guideline_changed and any(row.trend for row in self.rows):
            said.append("The guideline changed between the two periods, which can itself move a trend.")
        return said


def slice_name(dimension: str, value: str) -> str:
    return f"{dimension}={value or NONE}"
