"""What a run froze before it spent anything."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal

from casemill.lib.errors import NotFound
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.platform.db.table import SAMPLE_DAYS, TEXT_FREE_DAYS, Dimension, Retention, Row, Table
from casemill.review.curation.public import Synthetic
from casemill.review.judges.public import JudgeTrust
from casemill.traffic.redaction.public import READABLE
from casemill_contracts.base import Contract
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation
from casemill_contracts.engine import Engine
from casemill_contracts.policy import Policy

Side = Literal["baseline", "candidate"]
SIDES: tuple[Side, Side] = ("baseline", "candidate")
Mode = Literal["step", "trajectory"]


class CaseSource(Contract):
    """Where a run's cases came from. Only a snapshot's were checked for contamination."""

    kind: Literal["snapshot", "samples", "traffic", "shadow"]
    name: str
    """As the user gave it."""
    snapshot_id: str = ""
    snapshot_hash: str = ""
    since: datetime | None = None
    until: datetime | None = None
    limit: int | None = None
    """Set if only this many of its cases were taken."""
    left_out: dict[str, int] = {}
    """How many of its requests did not become cases, by reason."""


class Manifest(Contract):
    source: CaseSource
    cases: int
    cases_hash: str
    """See `hash_of_cases`. It stops matching when a case is erased or withdrawn."""
    agreement_cases: int = 0
    """How many cases have default checks, and so measure agreement with production."""
    mode: Mode
    candidate: Engine
    baseline: Engine | None = None
    """None stands for the recorded answers."""
    seed: int = 0
    graders: dict[str, str]
    """The version of each grader."""
    judge: JudgeTrust | None = None
    """The model that grades rubric lines, and its calibration when the run began."""
    policy: Policy
    policy_hash: str
    regrade_of: str = ""
    """The run whose outputs this one grades again."""
    checks_from: str = ""
    """The snapshot that a regrade took its checks from, if another."""

    def engine(self, side: Side) -> Engine | None:
        return self.candidate if side == "candidate" else self.baseline

    def name(self, side: Side) -> str:
        engine = self.engine(side)
        return "recorded answers" if engine is None else engine.name or engine.model

    def differences(self) -> dict[str, tuple[Any, Any]]:
        """The settings in which the sides differ, as (baseline, candidate). None is "as recorded"."""
        baseline, candidate = (_settings(self.engine(side)) for side in SIDES)
        pairs = {key: (baseline.get(key), candidate.get(key)) for key in candidate | baseline}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _settings(engine: Engine | None) -> dict[str, Any]:
    if engine is None:
        return {}
    chosen = engine.model_dump(mode="json", include={"base_url", "model", "system_prompt", "agent"})
    return chosen | {f"parameters.{key}": value for key, value in engine.parameters.items()}


class RunRow(Row):
    """A replay run and its manifest. It never changes."""

    table = Table(
        "runs",
        owner="replay",
        order_by="run_id",
        keep_earliest="created_at",
        retention=(Retention(TEXT_FREE_DAYS, "created_at"),),
        erase_by=(),
    )
    run_id: str
    shadow: Dimension = ""
    """The shadow that it is a batch of."""
    bulk: bool = False
    """Whether it yields engine slots to other runs."""
    request_hash: str = ""
    """Tells a repeated request from another that reuses its idempotency key."""
    created_by: str
    created_at: datetime
    manifest: Manifest
    manifest_hash: str

    @property
    def intact(self) -> bool:
        return self.manifest_hash == content_hash(self.manifest)


class RunCase(Row):
    """One case as a run froze it. Each side owes `attempts` results for it."""

    table = Table(
        "run_cases",
        owner="replay",
        order_by="run_id, case_id",
        retention=(Retention(SAMPLE_DAYS, "created_at"),),
        erase_by=("sample_id", "case_id"),
        settings={"index_granularity": 256},
    )
    run_id: str
    case_id: str
    """The sample's id, if it is plain traffic."""
    case_version: int = 0
    sample_id: str = ""
    request_id: str = ""
    tenant: Dimension = ""
    group_id: str
    parent_id: str = ""
    synthetic: Synthetic | None = None
    slices: tuple[str, ...] = ()
    high_risk: bool = False
    critical: bool = False
    """Whether failing it is a critical failure."""
    weight: float | None = None
    """How many production requests it stands for, if that is known."""
    attempts: int = 1
    recorded_latency_ms: int | None = None
    recorded_input_tokens: int | None = None
    recorded_output_tokens: int | None = None
    conversation: Conversation
    expectation: Expectation
    created_at: datetime

    @property
    def case_hash(self) -> str:
        # ClickHouse may read a float back with another last bit.
        weight = None if self.weight is None else f"{self.weight:.6g}"
        return content_hash([self.model_dump(exclude={"run_id", "created_at", "weight"}), weight])


def hash_of_cases(cases: Iterable[RunCase]) -> str:
    return content_hash(sorted(case.case_hash for case in cases))


def find_run(store: Store, run_id: str) -> RunRow:
    run = store.first(RunRow, "run_id = {run_id:String}", run_id=run_id)
    if run is None:
        raise NotFound("No run has that id. `casemill runs list` shows them.")
    return run


def of_run(only: Sequence[str] | None) -> str:
    """The condition for the readable rows of `run_id`, or of those of its cases that are in `only`."""
    return f"run_id = {{run_id:String}} AND {READABLE}" + " AND case_id IN {only:Array(String)}" * (
        only is not None
    )


def cases_of(store: Store, run_id: str, only: Sequence[str] | None = None) -> list[RunCase]:
    """The run's cases, without those erased or withdrawn since."""
    return store.where(RunCase, f"{of_run(only)} ORDER BY case_id", run_id=run_id, only=only or [])
