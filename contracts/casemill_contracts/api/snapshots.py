"""Snapshots, and the aliases that name them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.cases import ExportedCase, Tier
from casemill_contracts.base import After

Split = Literal["calibration", "dev", "holdout"]


class CaseSelection(Arguments):
    """A filter that is left empty lets every case through."""

    tiers: list[Tier] = []
    slices: dict[str, str] = {}
    case_ids: list[str] = []
    calibration: float = Field(default=0, ge=0, le=1)
    holdout: float = Field(default=0, ge=0, le=1)

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.calibration + self.holdout > 1:
            raise ValueError("the shares of calibration and holdout add up to more than 1")
        return self


class NewSnapshot(CaseSelection):
    alias: str | None = None


class Combination(Arguments):
    how: Literal["merge", "diff"]
    first: str
    second: str
    alias: str | None = None


class AliasTarget(Arguments):
    snapshot: str


class NewMark(Arguments):
    kind: Literal["opened", "retired"]
    reason: str = Field(min_length=1, max_length=2000)


class SnapshotManifest(Reply):
    members_hash: str
    """Covers each member's id, version, content hash, group and split."""
    parents: tuple[str, ...] = ()
    selection: dict[str, str] = {}
    split_rule: dict[str, float] = {}
    """The share of new groups that each split takes, by a hash of the group's id."""
    corpora: tuple[str, ...] = ()
    checks: dict[str, dict[str, int]] = {}
    """For each admission check, how many members had each outcome."""
    profile: dict[str, dict[str, int]] = {}
    removed: dict[str, int] = {}
    """How many cases each rule left out."""


class SnapshotFacts(Reply):
    snapshot_id: str
    content_hash: str
    """The hash of the manifest."""
    cases: int
    manifest: SnapshotManifest
    created_at: datetime
    created_by: str


class SnapshotTrust(Reply):
    """How far results on a set of cases can be trusted today."""

    training_checked: bool
    """Whether every case was checked against training data."""
    not_comparable: list[str]
    """Why results on it cannot be compared any more; empty while they can."""
    missing_cases: int
    """Cases that were erased, withdrawn or have expired."""
    reproducible: bool
    retired: bool
    holdout: Literal["none", "sealed", "opened"]
    """An opened holdout is an ordinary regression set."""
    holdout_runs: int
    holdout_views: int


class Snapshot(SnapshotTrust, SnapshotFacts):
    """A snapshot's manifest, and how far it can be trusted today."""

    aliases: Annotated[list[str], After("created_by")]
    holdout_shortfall: str | None = None
    """If the holdout is much smaller than was asked for: by how much, and why."""
    sealed_critical: int = 0
    """Critical cases in its sealed holdout, which only a replay of the holdout tests."""

    @property
    def holdout_notes(self) -> list[str]:
        critical = (
            f"The holdout has {self.sealed_critical:,} of the critical cases. Only a replay of the holdout tests "
            "those, so run one before you release."
        )
        return [note for note in (self.holdout_shortfall, self.sealed_critical and critical) if note]


class Membership(Reply):
    """Where a snapshot put a case."""

    snapshot_id: str
    group_id: str
    split: Split


class SnapshotCase(Membership, ExportedCase):
    """An exported case, with its place in a snapshot."""


class MemberChange(Reply):
    case_id: str
    change: Literal["added", "removed", "edited", "moved"]
    old_version: int | None
    new_version: int | None
    old_split: Split | None
    new_split: Split | None


class AliasMove(Reply):
    """An alias was pointed at a snapshot. The highest `number` stands."""

    alias: str
    number: int
    snapshot_id: str
    rollback: bool = False
    by: str
    at: datetime


class SnapshotMark(Reply):
    """A later event that affects a snapshot, such as contamination."""

    snapshot_id: str
    kind: Literal["run", "view", "opened", "not_comparable", "retired", "few_sealed"]
    cause: str = ""
    """The run's id, the view's time, or the corpus version that overlaps."""
    reason: str = ""
    by: str = ""
    at: datetime


class Coverage(Reply):
    slice: str
    requests: int
    traffic_share: float
    cases: int
    case_share: float
    gap: bool
    """At least 1% of traffic, with under a quarter of that share among the cases."""


class StaleCase(Reply):
    case_id: str
    case_version: int
    why: str


class SnapshotHealth(SnapshotTrust):
    snapshot_id: str
    cases: int
    coverage: list[Coverage]
    stale: list[StaleCase]
    exposure: list[SnapshotMark]
