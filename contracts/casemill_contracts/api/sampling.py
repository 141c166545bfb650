"""Draws, samples and frames."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from casemill_contracts.api.assembly import Moment, Selection
from casemill_contracts.api.base import Arguments, OpenAiMessage, Reply
from casemill_contracts.api.feedback import GivenFeedback
from casemill_contracts.base import FIRST, After, Origin
from casemill_contracts.chat import Conversation
from casemill_contracts.columns import Dimension
from casemill_contracts.conditions import Where
from casemill_contracts.events.samples import Purpose
from casemill_contracts.sampling_policy import SamplingPolicy

MAX_PICKS = 10_000
FrameKind = Literal["early", "regular", "supplementary"]
Risk = Literal["", "lower", "middle", "higher"]
POINTS_PER_LOG_ODDS = 10


class DrawFilter(Arguments):
    sample_id: str | None = None
    purpose: Purpose | None = None
    source: str | None = None
    stratum: str | None = None
    signal: str | None = None
    since: Moment = None
    until: Moment = None
    where: Where = ()
    """Conditions on the drawn requests."""


class TargetedDraw(Selection):
    count: int = Field(20, ge=1, le=MAX_PICKS)


class NewSamples(Arguments):
    request_ids: tuple[str, ...] = Field(min_length=1, max_length=MAX_PICKS)
    app: str | None = None


class PickedRequest(Reply):
    request_id: str
    sample_id: str | None = None
    problem: str | None = None
    waiting: bool = False
    """Its trace is still running, and becomes the sample when it has ended."""


class DrawReason(Reply):
    """Why a sample was chosen, and with what probability."""

    purpose: Purpose
    source_kind: Dimension
    """What chose it: `frame`, `alert`, `filter` or `person`, among others."""
    source_id: str
    """For the estimate, the frame's id."""
    policy_version: Dimension = ""
    stratum: Dimension
    """Outside a frame, the purpose."""
    inclusion_probability: float | None = None
    """Null when the request was not chosen at random."""


class Draw(DrawReason):
    """One choice of a request as a sample."""

    sample_id: Annotated[str, FIRST]
    draw_id: str
    request_id: str
    trace_key: str
    signals: Annotated[tuple[str, ...], After("stratum")] = ()
    """Every signal that the request showed when drawn, such as `low_rating`. The first one sets its stratum."""
    random_number: Annotated[float, After("inclusion_probability")] = 0.0
    """The request's permanent random number. Labeling in this order keeps a stratum's labels random."""
    position: float = 0.0
    """Its place in its stratum's random order, from 0 to 1. Labeling in this order reaches every stratum."""
    app: Dimension = ""
    tenant: Dimension = ""
    model: Dimension = ""
    prompt_version: Dimension = ""
    language: Dimension = ""
    tools: tuple[str, ...] = ()
    started_at: datetime
    drawn_at: datetime


class ListedDraw(Draw):
    text: Literal["ready", "withdrawn", "flagged", "waiting", "missing"]
    """`waiting` while its trace is still running. `missing` before the deep pass, and once it has expired."""


class SampledRequest(Reply):
    """What a sample shows of its request's facts."""

    sample_id: str
    request_id: str
    app: Dimension
    tenant: Dimension = ""
    session_id: str = ""
    user_id: str = ""
    model: Dimension = ""
    prompt_version: Dimension = ""
    language: Dimension = ""
    unreplayable: Dimension = ""
    started_at: datetime


class ExportedSample(Conversation, SampledRequest):
    messages: tuple[OpenAiMessage, ...]
    draws: list[DrawReason]
    feedback: list[GivenFeedback] = []
    """All that counts for the request, the oldest first."""
    content_hash: Annotated[str, After("started_at")]


class RiskScore(Reply):
    """What earlier labels said of failure when a frame was sealed. Ten points multiply its odds by e."""

    labels: int
    failures: int
    base: dict[str, int]
    """The first signals that it scores, each with the log odds of failure, in points, before any trait."""
    points: dict[str, int]
    """What each trait adds, such as `topic=ID`, `tool=refund` or `model_calls=3-4`."""


class StratumFacts(Reply):
    pool: str
    """The signal that it is named for, `other_signals` or `control`."""
    risk: Risk = ""
    """Set if it holds just one band of the pool, by the frame's risk score."""
    least_points: int | None = None
    """Where a middle or higher band begins, in the points of a request's traits."""
    expected_failure: float | None = None
    """The share of the band that the score expected to fail. It steers draws, and never enters the estimate."""
    model: str = ""
    """Set if it holds just one model's requests of the pool or band."""
    signals: tuple[str, ...]
    population: int
    drawn: int


class ListedStratum(StratumFacts):
    inclusion_probability: float
    name: Annotated[str, FIRST]


class FrameFacts(Reply):
    frame_id: str
    origin: Origin
    kind: FrameKind
    window_start: datetime
    window_end: datetime
    cutoff: datetime
    """Only requests and feedback that had arrived by this time count."""
    policy_version: Dimension
    policy: SamplingPolicy
    population: int = 0
    """Its requests that could be drawn."""
    excluded: dict[str, int] = {}
    """The others, by reason."""
    drawn: int = 0
    window_budget: int = 0
    """The policy's budget, or less for a quiet window and more for a busy one."""
    risk_scores: tuple[RiskScore, ...] = ()
    """Those by which its strata were split. They are learned when it is opened, and never change."""


class Frame(FrameFacts):
    """The requests of a window that were in no frame yet, and how draws were spread over them."""

    strata: list[ListedStratum]
