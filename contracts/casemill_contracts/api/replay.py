"""Replay runs, their results, and shadows."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from casemill_contracts.api.assembly import Moment
from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.base import After
from casemill_contracts.chat import IF_ANY
from casemill_contracts.columns import Dimension
from casemill_contracts.conditions import Where
from casemill_contracts.duration import Duration, between
from casemill_contracts.engine import Candidate, Engine, Function
from casemill_contracts.judge import JudgeTrust
from casemill_contracts.outputs import Grade, Output
from casemill_contracts.policy import Policy, Share
from casemill_contracts.results import Status

SideName = Literal["baseline", "candidate"]
SIDES: tuple[SideName, SideName] = ("baseline", "candidate")
BEYOND_LIMIT, ERASED = "beyond the limit", "erased"
NOT_GRADED_YET = "not_graded_yet"
"""The reason on a function's result that needs a judge or a Python check. Resuming the run grades it."""
FOR_FUNCTION = (
    "Its function has not answered every case. If the tests that call it have ended, run them again."
)
"""The reason for which such a run is `stopped`."""
ReplayMode = Literal["step", "trajectory"]


class Limits(Arguments):
    max_tokens: int | None = Field(None, ge=1)
    max_cost: float | None = Field(None, gt=0, allow_inf_nan=False)
    fail_fast: Annotated[bool, IF_ANY] = False
    """Stop once the verdict can only be FAIL. A resumed run does so only if it is asked again."""
    only: Annotated[tuple[str, ...], IF_ANY] = ()
    """Ask for these cases, and then stop. Resuming without it asks for the rest."""


class Allowance(Limits):
    model_config = ConfigDict(extra="forbid")

    deadline: Annotated[Duration, between("0.001s", "365d")] | None = None

    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})


class NewRun(Allowance):
    set: str
    candidate: Candidate
    baseline: Engine | None = None
    judge: str | None = None
    policy: Policy = Policy()
    mode: ReplayMode | None = None
    since: Moment = None
    until: Moment = None
    where: Annotated[Where, IF_ANY] = ()
    """Conditions on the requests of `samples`, `traffic` or `yesterday`."""
    limit: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0, lt=2**31)
    bulk: bool = False


class NewTry(Arguments):
    """A candidate for one case."""

    model_config = ConfigDict(extra="forbid")

    candidate: Engine
    mode: ReplayMode | None = None
    """By default trajectory, or step for a change to an agent that only that mode asks."""
    judge: str | None = None
    version: int | None = None
    """If given, it must be the case's latest."""


class OfferedEngine(Reply):
    """An engine that the settings allow."""

    engine_id: str
    """It changes with anything in its entry."""
    name: str
    base_url: str
    model: str | None


class RunPlan(Reply):
    """What a run would replay, and what stands in the way of a verdict."""

    cases: int
    set_cases: int
    """How many cases the set has. It is more than `cases` if a limit or an erasure left some out."""
    agreement_cases: int
    mode: ReplayMode
    calls: int
    """How many calls the engines get, if they take as many as production did."""
    snapshot_id: str
    """Empty for samples and traffic."""
    policy_hash: str
    left_out: dict[str, int]
    warnings: list[str]
    case_ids: Annotated[list[str], IF_ANY] = []
    """If they were asked for."""


class CaseSource(Reply):
    """Where a run's cases came from. Only a snapshot's were checked for contamination."""

    kind: Literal["snapshot", "samples", "traffic", "shadow", "case"]
    name: str
    """As the user gave it."""
    snapshot_id: str = ""
    snapshot_hash: str = ""
    since: datetime | None = None
    until: datetime | None = None
    where: Annotated[tuple[str, ...], IF_ANY] = ()
    """The conditions that its requests met, with personal values as they are stored."""
    limit: int | None = None
    """The most cases that were asked for. Critical ones are taken even beyond it."""
    left_out: dict[str, int] = {}
    """How many of its requests did not become cases, by reason."""

    @property
    def title(self) -> str:
        return f"{self.name} where {' and '.join(self.where)}" if self.where else self.name

    @property
    def not_taken(self) -> int:
        """Cases that belong to the set and not to the run. Traffic has no end, and is always a draw."""
        return self.left_out.get(BEYOND_LIMIT, 0) + self.left_out.get(ERASED, 0)


class BlindManifest(Reply):
    """What a run froze, without its configurations."""

    source: CaseSource
    cases: int
    cases_hash: str
    """It stops matching when a case is erased or withdrawn."""
    agreement_cases: int = 0
    """How many cases have default checks, and so measure agreement with production."""
    mode: ReplayMode
    seed: int = 0
    graders: dict[str, str]
    """The version of each grader."""
    check_code: Annotated[tuple[str, ...], IF_ANY] = ()
    """The SHA-256 of each file that python checks run."""
    stubs_hash: Annotated[str, IF_ANY] = ""
    """Covers the cases' stubs, and what they were given of their sessions' tool results."""
    judge: JudgeTrust | None = None
    """The model that grades rubric lines, and its calibration when the run began."""
    policy: Policy
    policy_hash: str
    regrade_of: str = ""
    """The run whose outputs this one grades again."""
    checks_from: str = ""
    """The snapshot that a regrade took its checks from, if another."""


class Manifest(BlindManifest):
    candidate: Annotated[Candidate, After("mode")]
    baseline: Engine | None = None
    """None stands for the recorded answers."""

    def engine(self, side: SideName) -> Engine | None:
        """None if the side's answers come from the recording, or from a function."""
        chosen = self.candidate if side == "candidate" else self.baseline
        return chosen if isinstance(chosen, Engine) else None

    @property
    def function(self) -> Function | None:
        return self.candidate if isinstance(self.candidate, Function) else None

    def name(self, side: SideName) -> str:
        if self.function and side == "candidate":
            return self.function.function
        engine = self.engine(side)
        return "recorded answers" if engine is None else engine.name or engine.model

    @property
    def against_itself(self) -> bool:
        """Another address may serve other weights under the same name, so it has to match too."""
        return self.baseline is not None and not self.differences()

    def differences(self) -> dict[str, tuple[Any, Any]]:
        """The settings in which the sides differ, as (baseline, candidate). None is "as recorded"."""
        baseline, candidate = _settings(self.baseline), _settings(self.candidate)
        pairs = {key: (baseline.get(key), candidate.get(key)) for key in candidate | baseline}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _settings(engine: Engine | Function | None) -> dict[str, Any]:
    if not isinstance(engine, Engine):
        return engine.model_dump(exclude_defaults=True) if engine else {}
    chosen = engine.model_dump(mode="json", include={"base_url", "model", "system_prompt", "agent"})
    chosen |= engine.overrides()
    return chosen | {f"parameters.{key}": value for key, value in engine.parameters.items()}


class SideSummary(Reply):
    name: str
    statuses: dict[str, int]
    reasons: dict[str, int]
    """Why results did not pass."""
    tokens: int
    cost: float | None
    attempted_writes: int


class RunSummary(Reply):
    run_id: str
    state: str
    """`interrupted` if its worker has gone silent."""
    ended: bool
    resumable: bool
    reason: str
    """Why it ended early, or what it waits for."""
    waiting_until: datetime | None = None
    """When calls may go on, while an engine's limit on the rate holds them back."""
    set: str
    snapshot_id: str = ""
    """What `set` meant when the run began, since an alias can move."""
    mode: ReplayMode
    cases: int
    left_out: dict[str, int]
    planned: int
    done: int
    unsettled: int
    """Results that resuming would ask for: absent, skipped, timed out, or met by an engine's or a judge's fault."""
    baseline: SideSummary
    candidate: SideSummary
    blind: bool
    regrade_of: str
    manifest_hash: str
    policy_hash: str
    created_by: str
    created_at: datetime


class BlindResult(Reply):
    """One attempt of one side at one case, without what could give its configuration away."""

    run_id: str
    case_id: str
    config: SideName
    attempt: int = 1
    result_id: str
    sample_id: str = ""
    request_id: str = ""
    tenant: Dimension = ""
    status: Status
    reason: Dimension = ""
    """A short code for why it did not pass."""
    critical: bool = False
    """Whether this is a critical failure."""
    handoff: bool = False
    grades: tuple[Grade, ...] = ()
    output: Output | None = None
    """Redacted. None unless the attempt ran to its end."""
    attempted_writes: int = 0
    removed: tuple[str, ...] = ()
    """What was not sent as recorded: hosted tools, media, and whatever the engine would not take."""
    approximate: bool = True
    """Tools were answered from a recording and the text is redacted, so production may differ."""
    calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    latency_ms: float | None = None
    """The time in all its calls."""
    first_token_ms: float | None = None
    per_token_ms: float | None = None
    finished_at: datetime
    result_hash: str = ""
    earlier_timeouts: int = 0
    """How often the attempt had timed out, and was asked again, before this result."""


class RunResult(BlindResult):
    """One attempt of one side at one case."""

    detail: Annotated[str, After("reason")] = ""
    """What the engine or the agent said about a fault, redacted; or the call at which it diverged."""
    reported_model: Annotated[Dimension, After("approximate")] = ""


class RunCaseIds(Reply):
    case_ids: list[str]


class QueuedOutputs(Reply):
    queued: int


class NewShadow(Arguments):
    name: str = Field(pattern=r"^\w[\w.-]{0,63}$")
    engine: Engine
    share: Share = Field(gt=0)
    max_per_day: int = Field(2000, ge=1, le=1_000_000)


class ShadowFacts(Reply):
    shadow_id: str
    name: str
    share: float
    max_per_day: int
    created_by: str
    started_at: datetime
    stopped_at: datetime | None = None


class ShadowSummary(ShadowFacts):
    """A shadow, with its agreement with production over its last 14 days."""

    model: str
    state: Literal["on", "stopped"]
    problem: str
    mirrored: int
    graded: int
    agreement: float | None
    low: float
    high: float
