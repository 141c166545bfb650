"""Which cases a holdout seals, and counting each run and view of one."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from casemill.platform.db.store import Store, chunks
from casemill.review.curation.tables.snapshots import LIVE, OPENED, CaseSet, SnapshotMarkRow
from casemill_contracts.api.cases import CRITICAL_TIERS


def count_run(case_set: CaseSet, run_id: str, by: str, at: datetime) -> list[SnapshotMarkRow]:
    """The rows to write with a new run, so that a run of a holdout is counted, once."""
    if case_set.split != "holdout":
        return []
    return [SnapshotMarkRow(snapshot_id=case_set.snapshot_id, kind="run", cause=run_id, by=by, at=at)]


def opened_cases(store: Store) -> set[str]:
    """Cases of a holdout that was opened. They can never be sealed again."""
    return {row["case_id"] for row in store.query(OPENED)}


def sealed(store: Store) -> dict[str, list[str]]:
    """The cases in a sealed holdout, each with the live snapshots that hold it so."""
    sql = f"""
        SELECT case_id, groupArray(snapshot_id) AS snapshots FROM snapshot_members
        WHERE split = 'holdout' AND {LIVE} AND case_id NOT IN ({OPENED}) GROUP BY case_id
    """
    return {row["case_id"]: row["snapshots"] for row in store.query(sql)}


def sealed_critical(store: Store) -> dict[str, int]:
    """How many critical cases each live snapshot has in a sealed holdout."""
    sql = f"""
        SELECT snapshot_id, count() AS cases FROM snapshot_members
        WHERE split = 'holdout' AND {LIVE} AND case_id NOT IN ({OPENED})
            AND (case_id, case_version) IN (
                SELECT case_id, case_version FROM cases WHERE tier IN {{tiers:Array(String)}}
            )
        GROUP BY snapshot_id
    """
    return {row["snapshot_id"]: row["cases"] for row in store.query(sql, tiers=list(CRITICAL_TIERS))}


def sealed_samples(store: Store) -> dict[str, list[str]]:
    """The samples behind the sealed cases, each with the live snapshots that hold one so."""
    held, found = sealed(store), defaultdict[str, list[str]](list)
    for ids in chunks(held):
        sql = """
            SELECT DISTINCT case_id, sample_id FROM cases
            WHERE case_id IN {ids:Array(String)} AND (label_id != '' OR (sample_id != '' AND parent_id = ''))
        """
        for row in store.query(sql, ids=ids):
            found[row["sample_id"]] += held[row["case_id"]]
    return dict(found)


def view_of(snapshot_id: str, by: str, at: datetime) -> SnapshotMarkRow:
    """The row that counts one view of a snapshot's holdout."""
    return SnapshotMarkRow(snapshot_id=snapshot_id, kind="view", cause=at.isoformat(), by=by, at=at)


def count_view(store: Store, ids: Collection[str], by: str, at: datetime) -> None:
    """Count one view of each holdout that seals one of these cases or samples."""
    if ids and (held := sealed(store)):
        held |= sealed_samples(store)
        store.insert(
            view_of(snapshot_id, by, at)
            for snapshot_id in {each for id_ in ids for each in held.get(id_, ())}
        )
