"""Drift's alerts, signals and references."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.base import Origin
from casemill_contracts.columns import Dimension
from casemill_contracts.estimate import Estimate

Severity = Literal["warn", "page"]
AlertState = Literal["warn", "page", "acknowledged", "resolved", "accepted"]
AlertAction = Literal["acknowledge", "resolve", "accept"]
SourceState = Literal["on_time", "idle", "silent", "behind", "wrong_clock"]
Why = Annotated[str, Field(max_length=2000)]


@dataclass(frozen=True)
class SignalLevel(Estimate):
    """A signal's value with its 95% interval, and how many observations it rests on."""

    count: int


class RelatedMove(Reply):
    """Something else that moved in the same incident."""

    signal: str
    category: str
    slice: str | None
    before: float
    after: float


class AlertEvidence(Reply):
    """The latest evidence on one incident."""

    alert_id: str
    series: Dimension
    origin: Origin
    window_start: datetime
    """The window that raised it."""
    began_at: datetime
    """The window in which the change most likely began."""
    judged_until: datetime
    signal: Dimension
    category: str = ""
    """The language, tool or finish reason whose share moved."""
    slice: str | None = None
    """The narrowest slice that explains it, as `dimension=value`. Null is all traffic."""
    overlaps: tuple[str, ...] = ()
    """Slices of other dimensions in which the move is concentrated too."""
    cause: Literal["within", "mix"] = "within"
    """Whether the slice itself changed, or only its share of the traffic did."""
    summary: str
    before: SignalLevel
    after: SignalLevel
    new_versions: tuple[str, ...] = ()
    """Models and prompt versions that first appeared when it began."""
    words: tuple[str, ...] = ()
    """For a topic, words that many sessions share."""
    also: tuple[RelatedMove, ...] = ()
    written_at: datetime


class AlertChange(Reply):
    """One step in an alert's life."""

    alert_id: str
    state: AlertState
    severity: Severity = "warn"
    """For an acknowledgement, of what: a warning and its page are acknowledged apart."""
    by: str
    why: str
    window_end: datetime | None = None
    """The end of the window that decided it. Null when a person did."""
    at: datetime


class Alert(AlertEvidence):
    """An alert with its life so far."""

    severity: Severity
    state: AlertState
    history: tuple[AlertChange, ...]

    @property
    def is_open(self) -> bool:
        return self.state not in ("resolved", "accepted")


class AlertReason(Arguments):
    why: Why


class AlertDecision(AlertReason):
    seen: Annotated[int, Field(ge=0)] | None = None
    """How many entries of the alert's history you have read. If given, a decision on an older state is refused."""


class Unpin(AlertReason):
    series: str | None = None


class NewPin(Unpin):
    start: datetime
    end: datetime


class Pin(Reply):
    """A series' reference was fixed to a range of time, or without one was let roll again."""

    series: Dimension
    start: datetime | None
    end: datetime | None
    by: str
    why: str
    at: datetime

    @property
    def range(self) -> tuple[datetime, datetime] | None:
        return (self.start, self.end) if self.start and self.end else None


class SeriesFacts(Reply):
    series: Dimension
    origin: Origin
    window_seconds: int
    closed_until: datetime
    windows: int = 0


class ListedSeries(SeriesFacts):
    pin: Pin | None
    """Null while the reference rolls."""


class SignalReading(Reply):
    """One signal and slice in one window. Its reference is null while there is too little data."""

    window_start: datetime
    signal: str
    category: str
    slice: str | None
    """Null is all traffic."""
    value: float
    expected: float | None
    low: float | None
    high: float | None
    score: float | None
    verdict: str
    """`moved`, `steady` or `too little data`."""


class LiveSource(Reply):
    """An application that sends live traffic."""

    app: str
    last_request_at: datetime
    """By our clock, if the application's is known to be wrong."""
    state: SourceState
    """`idle` has sent nothing for a window; `silent` has not either, though its earlier pace says it would."""
    note: str
    """What to know about it. Empty if it is on time."""


class ImportDrift(Reply):
    """What drift made of one import."""

    window_seconds: int
    requests: int
    undated: int
    windows: int
    alerts: int
    summary: str
