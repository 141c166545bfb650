"""Snapshots: immutable sets of case versions, the aliases that name them, and later events that affect them.

These tables hold ids and hashes only, so a snapshot still opens after one of its cases is erased.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, get_args

from casemill.lib.errors import NotFound
from casemill.platform.db.hashes import Hashed
from casemill.platform.db.mutations import mutate
from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import Row, Table
from casemill.review.curation.tables import cases
from casemill.review.curation.tables.cases import CaseRow
from casemill.review.curation.tables.corpora import ready_corpora
from casemill.traffic.redaction.public import READABLE_CASE
from casemill_contracts.api.cases import CaseKey
from casemill_contracts.api.snapshots import (
    AliasMove,
    Membership,
    SnapshotFacts,
    SnapshotMark,
    SnapshotTrust,
    Split,
)
from casemill_contracts.base import After

SPLITS: tuple[Split, ...] = get_args(Split)


class SnapshotRow(Row, SnapshotFacts):
    """A committed snapshot. It is written after its members, so half of one is never visible."""

    table = Table(
        "snapshots",
        owner="curation",
        order_by="snapshot_id",
        keep_earliest="created_at",
        retention=(),
        erase_by=(),
    )


SNAPSHOTS = Hashed(SnapshotRow, "snap_", "snapshot_id", "content_hash")


class Member(Row, Membership):
    """One case version in one snapshot."""

    table = Table(
        "snapshot_members", owner="curation", order_by="snapshot_id, case_id", retention=(), erase_by=()
    )
    case_id: Annotated[str, After("snapshot_id")]
    case_version: int
    content_hash: str

    @property
    def key(self) -> CaseKey:
        return self.case_id, self.case_version


class AliasMoveRow(Row, AliasMove):
    """An alias was pointed at a snapshot. The highest `number` stands."""

    table = Table("alias_moves", owner="curation", order_by="alias, number", retention=(), erase_by=())


class SnapshotMarkRow(Row, SnapshotMark):
    """A later event that affects a snapshot, such as contamination.

    `run` and `view` count the exposure of its holdout.
    """

    table = Table(
        "snapshot_marks",
        owner="curation",
        order_by="snapshot_id, kind, cause",
        keep_earliest="at",
        retention=(),
        erase_by=(),
    )


@dataclass(frozen=True)
class CaseSet:
    """What a name selects: one split of a snapshot, or all of it but the holdout."""

    snapshot: SnapshotRow
    split: Split | None
    members: list[Member]

    @property
    def snapshot_id(self) -> str:
        return self.snapshot.snapshot_id

    @property
    def name(self) -> str:
        """The name that selects these cases for ever, wherever aliases move."""
        return f"{self.snapshot_id}:{self.split}" if self.split else self.snapshot_id


def alias_history(store: Store, alias: str) -> list[AliasMoveRow]:
    return store.where(AliasMoveRow, "alias = {alias:String} ORDER BY number", alias=alias)


def moves_to(store: Store, snapshot_id: str) -> list[AliasMoveRow]:
    return store.where(AliasMoveRow, "snapshot_id = {id:String} ORDER BY at", id=snapshot_id)


def find(store: Store, name: str) -> SnapshotRow:
    """The snapshot of this alias, id or hash."""
    history = alias_history(store, name)
    row = SNAPSHOTS.find(store, history[-1].snapshot_id if history else name)
    if row is None:
        raise NotFound("No snapshot has that id, hash or alias. `casemill snapshot list` shows them.")
    return row


def newest_first(store: Store) -> list[SnapshotRow]:
    return store.where(SnapshotRow, "1 ORDER BY created_at DESC")


def members(store: Store, snapshot_id: str) -> list[Member]:
    return store.where(Member, "snapshot_id = {id:String} ORDER BY case_id", id=snapshot_id)


def resolve_set(store: Store, name: str) -> CaseSet:
    """`NAME` is an id or an alias, and selects all but the holdout; `NAME:SPLIT` selects one split."""
    base, _, suffix = name.partition(":")
    split = next((each for each in SPLITS if each == suffix), None)
    if suffix and split is None:
        raise NotFound(f"There is no such split. Choose one of: {', '.join(SPLITS)}.")
    snapshot = find(store, base)
    wanted = (split,) if split else ("calibration", "dev")
    return CaseSet(snapshot, split, [m for m in members(store, snapshot.snapshot_id) if m.split in wanted])


def read_cases(store: Store, wanted: list[Member]) -> list[tuple[Member, CaseRow]]:
    """The members that can still be read, each with its case."""
    rows = cases.versions(store, (member.case_id for member in wanted))
    found = ((member, rows.get(member.key)) for member in wanted)
    return [(member, case) for member, case in found if case and case.content_hash == member.content_hash]


def marks_of(store: Store, snapshot_id: str) -> list[SnapshotMarkRow]:
    return store.where(SnapshotMarkRow, "snapshot_id = {id:String} ORDER BY at", id=snapshot_id)


OPENED = """SELECT DISTINCT case_id FROM snapshot_members
    WHERE snapshot_id IN (SELECT snapshot_id FROM snapshot_marks WHERE kind = 'opened')"""
_OF_SNAPSHOT = "(SELECT case_id, case_version FROM snapshot_members WHERE snapshot_id = {id:String})"


def trust_in(store: Store, snapshot_id: str) -> SnapshotTrust:
    (counts,) = store.query(
        f"""
        SELECT count() AS members, countIf(split = 'holdout') AS held_out,
            countIf(split = 'holdout' AND case_id IN ({OPENED})) AS opened,
            countIf((case_id, case_version, content_hash) IN (
                SELECT case_id, case_version, content_hash FROM cases WHERE {READABLE_CASE}
            )) AS readable,
            countIf((case_id, case_version) IN (
                SELECT case_id, case_version FROM case_decisions
                WHERE (case_id, case_version) IN {_OF_SNAPSHOT}
                GROUP BY case_id, case_version HAVING NOT argMax(training_checked, at)
            )) AS unchecked,
            countIf((case_id, case_version) IN (
                SELECT case_id, case_version FROM case_decisions
                WHERE (case_id, case_version) IN {_OF_SNAPSHOT}
                GROUP BY case_id, case_version HAVING argMax(contaminated, at)
            )) AS contaminated
        FROM snapshot_members WHERE snapshot_id = {{id:String}}
        """,
        id=snapshot_id,
    )
    noted = marks_of(store, snapshot_id)
    kinds = [mark.kind for mark in noted]
    reasons = [mark.reason for mark in noted if mark.kind == "not_comparable"]
    if counts["contaminated"] and not reasons:
        reasons = [
            f"{counts['contaminated']:,} of its cases resemble a corpus, and no review has cleared them"
        ]
    return SnapshotTrust(
        training_checked=counts["readable"] > 0 and not counts["unchecked"],
        not_comparable=reasons,
        missing_cases=counts["members"] - counts["readable"],
        reproducible=counts["members"] == counts["readable"],
        retired="retired" in kinds,
        holdout="none" if not counts["held_out"] else "opened" if counts["opened"] else "sealed",
        holdout_runs=kinds.count("run"),
        holdout_views=kinds.count("view"),
    )


LIVE = """snapshot_id IN (SELECT snapshot_id FROM snapshots)
    AND snapshot_id NOT IN (SELECT snapshot_id FROM snapshot_marks WHERE kind = 'retired')"""


def live_members(store: Store) -> list[Member]:
    return store.where(Member, LIVE)


def held_keys(store: Store) -> set[CaseKey]:
    """The versions that any snapshot holds, live or retired."""
    sql = "SELECT DISTINCT case_id, case_version FROM snapshot_members"
    return {(row["case_id"], row["case_version"]) for row in store.query(sql)}


def holding(store: Store, case_ids: Collection[str]) -> list[Member]:
    return store.among(Member, "case_id", case_ids)


def awaits_checks(store: Store, snapshot_id: str) -> bool:
    """Whether there is a corpus that some of its cases have not been checked against."""
    labels = [version.label for version in ready_corpora(store)]
    due = cases.not_checked_against(store, labels) if labels else set()
    return bool(due) and any(member.key in due for member in members(store, snapshot_id))


def member_ids(store: Store, snapshot_id: str) -> set[str]:
    sql = "SELECT case_id FROM snapshot_members WHERE snapshot_id = {id:String}"
    return {row["case_id"] for row in store.query(sql, id=snapshot_id)}


def keep_text_of_live(store: Store, committing: str = "") -> None:
    """Stop the text of live snapshots' cases from expiring, and let that of all others expire again."""
    held = f"""(case_id, case_version) IN (
        SELECT case_id, case_version FROM snapshot_members WHERE snapshot_id = {{id:String}} OR ({LIVE})
    )"""
    key = "concat(case_id, '@', toString(case_version))"
    for which, kept_from in ((held, "toDateTime64('2100-01-01', 6, 'UTC')"), (f"NOT ({held})", "arrived_at")):
        wrong = store.query(
            f"SELECT {key} AS key FROM cases WHERE {which} AND kept_from != {kept_from}", id=committing
        )
        # An update, because writing the rows again could bring back one that was just erased.
        update = f"UPDATE kept_from = {kept_from} WHERE {key} IN {{keys:Array(String)}}"
        for keys in chunks(row["key"] for row in wrong):
            mutate(store, "cases", update, keys=keys)


def aliases(store: Store) -> dict[str, str]:
    return {move.alias: move.snapshot_id for move in store.where(AliasMoveRow, "1 ORDER BY alias, number")}
