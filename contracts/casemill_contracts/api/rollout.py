"""Releases, their moves, and a canary beside production."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.labels import LabelSource
from casemill_contracts.columns import Dimension
from casemill_contracts.duration import Duration, between
from casemill_contracts.estimate import Estimate
from casemill_contracts.report import Level, Verdict

ReleaseState = Literal["candidate", "staged", "canary", "production", "retired"]
CanaryReading = Literal["better", "worse", "differs", "no clear difference", "too little data"]
CanaryVerdict = Literal["continue", "promote", "roll_back"]
MarginState = Literal["within", "undecided", "exceeded"]
ShortText = Annotated[str, Field(max_length=200)]
Expiry = Annotated[Duration, between("1m", "90d")]


class Reasoned(Arguments):
    model_config = ConfigDict(str_strip_whitespace=True)

    reason: str = Field(min_length=1, max_length=2000)


class NewRelease(Reasoned):
    name: str = Field(pattern=r"^\w[\w.+-]{0,99}$")
    report: ShortText
    """A report's hash or id."""
    app: ShortText = ""
    model: ShortText = ""
    """As live traffic names it. With neither this nor a prompt version, the model that the report tested."""
    prompt_version: ShortText = ""


class ReleaseChange(Reasoned):
    revision: ShortText | None = None
    """As the release was shown. If it has changed since, the reply is 409."""


class NewMove(ReleaseChange):
    state: ReleaseState
    report: ShortText | None = None
    """By default, the report that the release cited last."""
    override: Annotated[Expiry | None, BeforeValidator(lambda given: given or None)] = None
    """How long to set objections aside, such as `3d`."""


class ReleaseTraffic(Arguments):
    model_config = ConfigDict(str_strip_whitespace=True)

    model: ShortText | None = None
    prompt_version: ShortText | None = None


class ReleaseMove(Reply):
    """A release entered a state. The highest `number` stands."""

    name: str
    number: int
    state: ReleaseState
    kind: Literal["move", "override", "rollback", "replaced"] = "move"
    report_hash: str
    by: str
    reason: str
    overridden: tuple[str, ...] = ()
    """The objections that an override set aside."""
    override_until: datetime | None = None
    other: str = ""
    """The release that left or entered production in the same step."""
    at: datetime


class ReleaseFacts(Reply):
    """A configuration, and how its requests are recognised in live traffic. An empty field matches any."""

    name: str
    configuration: str
    """A hash of what its first report tested. Every later one must have tested the same."""
    app: Dimension = ""
    model: Dimension = ""
    prompt_version: Dimension = ""


class CitedEvidence(Reply):
    """How much a release's report shows."""

    level: Level
    cases: int
    of: int
    """The cases that were replayed, and those of the whole set."""

    @property
    def summary(self) -> str:
        return f"{self.level}, on {self.cases:,} of {self.of:,} cases"


class ShownRelease(ReleaseFacts):
    """A release with its moves, and where the last of them left it."""

    moves: tuple[ReleaseMove, ...]
    state: ReleaseState
    report_hash: str
    by: str
    override_until: datetime | None
    at: datetime
    override_expired: bool
    objections: list[str] | None
    """What speaks against its report today. A list has them only for canaries and production."""
    evidence: CitedEvidence | None
    """Of its report. Null if that is damaged, and where `objections` is null."""
    revision: str | None
    """Changes when the release does. Send it with a move or a rollback."""

    @property
    def open_objections(self) -> list[str]:
        """Those that no current override has set aside."""
        covered = () if self.override_expired else self.moves[-1].overridden
        return [each for each in self.objections or () if each not in covered]


@dataclass(frozen=True)
class SessionEstimate(Estimate):
    sessions: int

    @classmethod
    def of(cls, level: Estimate | None, sessions: float) -> "SessionEstimate | None":
        return cls(level.value, level.low, level.high, round(sessions)) if level else None


class CanaryLine(Reply):
    signal: str
    title: str
    unit: str
    production: SessionEstimate | None
    canary: SessionEstimate | None
    difference: SessionEstimate | None
    """The canary's less production's at the same times. Its bounds hold however often one looks."""
    reading: CanaryReading
    margin: float | None = None
    """How much worse it may be: a difference of rates, or for an amount a share of production's."""
    against_margin: MarginState | None = None
    awaited: bool = False
    """Whether promotion waits until it is within its margin."""
    offline_baseline: float | None
    offline_candidate: float | None

    @property
    def standing(self) -> str | None:
        """Against its margin, in words."""
        return (
            "too rare to wait for"
            if self.against_margin == "undecided" and not self.awaited
            else self.against_margin
        )


class CanaryAdvice(Reply):
    verdict: CanaryVerdict
    reason: str


class SplitProblem(Reply):
    """A sign that sessions do not reach the two versions at random."""

    kind: Literal["not_concurrent", "mixed", "fallback", "slice", "share"]
    detail: str


class CanaryComparison(CanaryAdvice):
    since: datetime
    until: datetime
    production: str | None
    """The release that was in production. Without one, all other traffic stands in."""
    report_hash: str
    canary_sessions: int
    production_sessions: int
    mixed_sessions: int
    """Sessions that saw both versions, and are left out."""
    split_problems: list[SplitProblem]
    label_source: LabelSource | None
    lines: list[CanaryLine]
    alerts: dict[str, str]
    """The summary of each open drift alert that names the canary's model or prompt version, by its id."""


class Prediction(Reply):
    """A change from production, offline and live: a difference of rates, or a share of production's amount."""

    signal: str
    title: str
    unit: str
    offline: float
    live: Estimate
    held: bool
    """Whether the offline change lies within the live one's bounds."""


class PredictedCanary(CanaryAdvice):
    release: str
    since: datetime
    report_hash: str
    report_verdict: Verdict
    evidence_level: Level
    predictions: list[Prediction]


class SignalRecord(Reply):
    signal: str
    title: str
    unit: str
    canaries: int
    held: int
    typical_miss: float
    """The median distance between the offline change and the live one."""


class TrackRecord(Reply):
    """How well offline reports predicted the latest canaries."""

    summary: str
    decided: int
    """Canaries whose report passed, and whose live sessions gave a verdict."""
    confirmed: int
    """Those among them whose verdict was to promote."""
    confirmed_share: Estimate | None
    signals: list[SignalRecord]
    canaries: list[PredictedCanary]
