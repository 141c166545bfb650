"""Drift's alerts, signals and references."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.base import Origin
from casemill_contracts.columns import Dimension
from casemill_contracts.duration import NUMBER, Duration
from casemill_contracts.estimate import Estimate

Severity = Literal["warn", "page"]
AlertState = Literal["warn", "page", "acknowledged", "resolved", "accepted"]
HistoryKind = Literal[AlertState, "note", "headline"]
DriftPath = Literal["hourly", "fast"]
AlertAction = Literal["acknowledge", "resolve", "accept", "note"]
SourceState = Literal["on_time", "idle", "silent", "behind", "wrong_clock"]
Why = Annotated[str, Field(max_length=2000)]
LONGEST_MUTE = timedelta(days=30)


def _may_be_muted_for(given: object, as_duration: ValidatorFunctionWrapHandler) -> timedelta:
    # Elsewhere a bare number is seconds, but whoever types 90 here means minutes.
    has_unit = not (isinstance(given, str) and NUMBER.fullmatch(given.strip()))
    with suppress(ValueError):
        period: timedelta = as_duration(given)
        if has_unit and timedelta(minutes=1) <= period <= LONGEST_MUTE:
            return period
    raise ValueError(
        f"a mute lasts from 1 minute to {LONGEST_MUTE.days} days; give its unit, as in 30m, 4h or 7d"
    )


Period = Annotated[Duration, WrapValidator(_may_be_muted_for)]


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
    overlaps: tuple[str, ...] = ()
    echo: bool = False
    """It is the alert's own signal in all traffic, which has moved only because the alert's slice is part of it."""


class AlertFilter(Reply):
    """An incident's requests in the filter language. The times are those that the requests carry."""

    traffic: tuple[str, ...]
    """Conditions for the affected traffic."""
    showing: tuple[str, ...] | None
    """Those that a request also meets if it shows the move. Null if no condition can say that, as for a topic."""
    before: datetime
    """The start of the time that the incident is compared with, which ends at `since`."""
    since: datetime
    until: datetime
    new: tuple[str, ...] = ()
    """Those of `traffic` that name a new version. What it is compared with is found without them."""

    @property
    def surrounding(self) -> tuple[str, ...]:
        return tuple(each for each in self.traffic if each not in self.new)

    @property
    def where(self) -> tuple[str, ...]:
        return (*self.traffic, *(self.showing or ()))

    def listing(self, *, with_before: bool = False) -> dict[str, str | list[str]]:
        """The parameters of the list of the matching requests."""
        times = self.model_dump(mode="json")
        return {
            "since": times["before" if with_before else "since"],
            "until": times["until"],
            "where": list(self.where),
        }

    def comparison(self) -> dict[str, str | list[str]]:
        """Those of the comparison. A new version has no before, and is set beside the others."""
        times = self.model_dump(mode="json")
        split = {"by": self.new[0].partition("=")[0]} if self.new else {"at": times["since"]}
        return {"since": times["before"], "until": times["until"], **split, "where": list(self.surrounding)}


class Affected(Reply):
    """The requests that show the move, from the incident's start until the filter's `until`."""

    requests: int
    among: int
    """All requests of the affected traffic in that time."""
    sessions: int | None
    """Null if none of them has a session id."""
    users: int | None
    """Null if none of them has a user id."""
    without_session: int = 0
    without_user: int = 0
    """How many of the requests the two counts leave out."""
    tenants: tuple[str, ...] = ()
    """Those with nine in ten of the requests, if three or fewer have, and the alert's slices name none."""


class Rise(Reply):
    """A kind of error, or a tool, that has become more common in the affected traffic."""

    kind: Literal["error", "failed_tool", "malformed_tool", "tool"]
    """The field of the filter language that finds its requests."""
    name: str | None
    """Null for all the errors that have no kind, or one whose name could be something other than a code."""
    before: float
    after: float
    """These two are shares of the requests."""
    requests_before: int
    requests_after: int


class AlertEvidence(Reply):
    """The latest evidence on one incident."""

    alert_id: str
    series: Dimension
    origin: Origin
    window_start: datetime
    """The window that raised it."""
    began_at: datetime
    """When the change most likely began: for the hourly path, the start of that window."""
    judged_until: datetime
    signal: Dimension
    category: str = ""
    """The language, tool or finish reason whose share moved."""
    slice: str | None = None
    """The narrowest slice that explains it, as `dimension=value`. Null is all traffic."""
    overlaps: tuple[str, ...] = ()
    """Slices of other dimensions in which the move is concentrated too. The affected traffic is in all of them."""
    cause: Literal["within", "mix"] = "within"
    """Whether the slice itself changed, or only its share of the traffic did."""
    summary: str
    before: SignalLevel
    after: SignalLevel
    new_versions: tuple[str, ...] = ()
    """Models and prompt versions that came to the affected traffic as it began, and carry most of the move."""
    words: tuple[str, ...] = ()
    """For a topic, words that many sessions share."""
    also: tuple[RelatedMove, ...] = ()
    written_at: datetime
    found_by: DriftPath = "hourly"
    """The path that raised it."""
    apps: tuple[str, ...] = ()
    """The applications concerned, the most affected first. Empty if that is not known."""
    filter: AlertFilter | None = None
    affected: Affected | None = None
    """Null if the requests that show the move cannot be counted, as for a silence or a topic."""
    rose: tuple[Rise, ...] = ()
    last_seen_at: datetime | None = None
    """The end of the last traffic that showed the move."""

    @property
    def slices(self) -> tuple[str, ...]:
        """The affected traffic is in all of these."""
        return (self.slice, *self.overlaps) if self.slice else ()

    @property
    def lacks_requests(self) -> bool:
        """It is about requests that did not come, so what there is to see is the last ones that did."""
        return self.signal == "volume" and self.after.value < self.before.value

    @property
    def headline(self) -> tuple[str, ...]:
        """What its summary is about, without the figures. A topic is one, whichever of its words leads."""
        return self.signal, "" if self.signal == "topic" else self.category, *sorted(self.slices)


class AlertChange(Reply):
    """One step in an alert's life."""

    alert_id: str
    state: HistoryKind
    """A person's `note` and a changed `headline` leave the alert's state as it is."""
    severity: Severity = "warn"
    """For an acknowledgement, of what: a warning and its page are acknowledged apart."""
    by: str
    why: str
    window_end: datetime | None = None
    """The end of the traffic that decided it. Null when a person did."""
    at: datetime


class Alert(AlertEvidence):
    """An alert with its life so far."""

    severity: Severity
    state: AlertState
    history: tuple[AlertChange, ...]
    requests_path: str = ""
    """The console's list of the matching requests."""
    compare_path: str = ""
    """The console's comparison of before and after."""
    goes_on: bool = False
    """It is open, and the latest live traffic that has been judged showed the move."""
    muted: bool = False
    """It is open, and mutes cover all that it holds, so it is not delivered."""
    muted_until: datetime | None = None
    mute_ids: tuple[str, ...] = ()
    """The mutes that cover it, or did when it ended."""

    @property
    def is_open(self) -> bool:
        return self.state not in ("resolved", "accepted")

    @property
    def raised_at(self) -> datetime | None:
        """When it paged, or else warned. An import does so when its traffic would have."""
        steps = (each for each in self.history if each.state == self.severity)
        return next((each.at if self.origin == "live" else each.window_end for each in steps), None)

    def step_to(self, state: AlertState) -> AlertChange:
        """The entry of its history with which it first reached a state that it has been in."""
        return next((each for each in self.history if each.state == state), self.history[-1])


class AlertExample(Reply):
    """A request that shows an alert's present headline."""

    trace_key: str
    request_id: str
    sample_id: str
    started_at: datetime
    app: str
    tenant: str
    model: str
    prompt_version: str
    shows: str
    """Its own value of the signal, such as its kind of error or its latency. Empty if that is only a yes."""
    opening: str | None
    """The first words of its question. Null for a role that may not read text, and once that is not kept."""


class AlertReason(Arguments):
    why: Why


class AlertDecision(AlertReason):
    seen: Annotated[int, Field(ge=0)] | None = None
    """How many entries of the alert's history you have read. If given, a decision on an older state is refused.

    A note never is."""


class Mute(Reply):
    """For a time, alerts that hold nothing but this are not delivered."""

    mute_id: str
    signal: str | None
    """Null is every signal."""
    slices: tuple[str, ...]
    """It covers what lies in all of these. None is all traffic, with each of its slices."""
    by: str
    why: str
    at: datetime
    until: datetime
    ended_at: datetime | None = None
    """When a person ended it early."""
    ended_by: str = ""
    unseen: tuple[str, ...] = ()
    """Those of its slices in which no request had been when it was made. They may be misspelt."""

    def holds_at(self, moment: datetime) -> bool:
        return self.at <= moment < (self.ended_at or self.until)


class NewMute(AlertReason):
    period: Period
    """Such as `30m`, `4h` or `7d`."""
    signal: Annotated[str | None, Field(max_length=100)] = None
    slices: Annotated[tuple[Annotated[str, Field(max_length=500)], ...], Field(max_length=10)] = ()
    """Each as `dimension=value`. With several, it covers only what is in all of them."""


class AlertMute(AlertDecision):
    period: Period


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


class FastWatch(Reply):
    """What the fast path is judging, of live traffic or else of the last import."""

    series: Dimension
    judged_until: datetime
    """On live traffic it is stored every five minutes, and so lags by up to that."""
    signals: int
    """How many it has seen enough traffic to judge."""
    summary: str


class ImportDrift(Reply):
    """What drift made of one import."""

    window_seconds: int
    requests: int
    undated: int
    windows: int
    alerts: int
    summary: str
    found: tuple[str, ...] = ()
    """Up to 20 alerts, pages before warnings: what moved, and when it would have paged."""
