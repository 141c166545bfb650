"""What a run froze before it spent anything."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

from casemill.lib.errors import NotFound
from casemill.lib.ids import content_hash
from casemill.platform.db.hashes import Hashed
from casemill.platform.db.store import Store
from casemill.platform.db.table import SAMPLE_DAYS, TEXT_FREE_DAYS, Retention, Row, Table
from casemill.platform.db.tombstones import not_erased
from casemill.traffic.redaction.public import READABLE_CASE
from casemill_contracts.api.cases import Synthetic
from casemill_contracts.api.replay import Manifest
from casemill_contracts.chat import IF_ANY, Conversation
from casemill_contracts.checks import Expectation
from casemill_contracts.columns import Dimension
from casemill_contracts.stubs import OR_EMPTY, SessionRead, Stubs


class RunRow(Row):
    """A replay run and its manifest. It never changes."""

    table = Table(
        "runs",
        owner="replay",
        order_by="run_id",
        keep_earliest="created_at",
        retention=(Retention(TEXT_FREE_DAYS, "created_at"),),
        erase_by=("sample_id", "case_id"),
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
    case_id: str = ""
    """The case that it is a try of. Its prompt began as that case's, so it is erased with it."""
    sample_id: str = ""

    @property
    def intact(self) -> bool:
        return self.manifest_hash == content_hash(self.manifest)

    @property
    def split(self) -> str:
        """The one split of its snapshot that it was asked for, if any."""
        return self.manifest.source.name.partition(":")[2]

    @property
    def frozen_set(self) -> str:
        """Its snapshot by id, with the split. Empty for traffic."""
        return ":".join(filter(None, (self.manifest.source.snapshot_id, self.split)))


class RunCase(Row):
    """One case as a run froze it. Each side owes `attempts` results for it."""

    table = Table(
        "run_cases",
        owner="replay",
        order_by="run_id, case_id",
        retention=(Retention(SAMPLE_DAYS, "created_at"),),
        erase_by=("sample_id", "case_id", "loan_id"),
        hashed_with=("run_id", "case_id"),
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
    stubs: Annotated[Stubs, IF_ANY] = ()
    shared_stubs: Annotated[Stubs, IF_ANY] = ()
    session_reads: Annotated[tuple[SessionRead, ...], OR_EMPTY, IF_ANY] = ()
    lenders: Annotated[tuple[str, ...], IF_ANY] = ()
    """The trace keys of the requests that those reads are from."""
    loan_id: Annotated[str, IF_ANY] = ""
    """Whatever may repeat those reads carries this key, and is erased with any of the lenders."""

    @property
    def case_hash(self) -> str:
        # ClickHouse may read a float back with another last bit.
        weight = None if self.weight is None else f"{self.weight:.6g}"
        return content_hash([self.model_dump(exclude={"run_id", "created_at", "weight"}), weight])


def hash_of_cases(cases: Iterable[RunCase]) -> str:
    return content_hash(sorted(case.case_hash for case in cases))


RUNS = Hashed(RunRow, "run_", "run_id", "manifest_hash")


def find_run(store: Store, run_id: str) -> RunRow:
    run = store.first(RunRow, f"run_id = {{run_id:String}} AND {READABLE_CASE}", run_id=run_id)
    if run is None and (whole := RUNS.full_id(store, run_id)) != run_id:
        return find_run(store, whole)
    if run is None:
        raise NotFound("No run has that id. `casemill runs list` shows them.")
    return run


def stored_run(store: Store, run_id: str) -> RunRow | None:
    """By its whole id. Reports outlive their runs, so there may be none."""
    return store.first(RunRow, "run_id = {id:String}", id=run_id)


def original_of(store: Store, run: RunRow) -> RunRow:
    """The run that called the engines, if this one only graded its outputs again."""
    while run.manifest.regrade_of and (earlier := stored_run(store, run.manifest.regrade_of)):
        run = earlier
    return run


def of_run(only: Sequence[str] | None) -> str:
    """The condition for the readable rows of `run_id`, or of those of its cases that are in `only`."""
    return (
        f"run_id = {{run_id:String}} AND {READABLE_CASE} AND {not_erased('case_id')} AND {not_erased('loan_id')}"
        + " AND case_id IN {only:Array(String)}" * (only is not None)
    )


def cases_of(store: Store, run_id: str, only: Sequence[str] | None = None) -> list[RunCase]:
    """The run's cases, without those erased or withdrawn since."""
    return store.where(RunCase, f"{of_run(only)} ORDER BY case_id", run_id=run_id, only=only or [])
