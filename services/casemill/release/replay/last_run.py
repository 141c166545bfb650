"""How the newest run of the regression set went, case by case. Nothing here is text."""

from typing import Literal

from casemill.platform.db.store import Store
from casemill.release.replay.progress import runs_on
from casemill.release.replay.tables.manifest import RunRow, of_run

_ON_OPEN_CASES = """JSONExtractString(manifest, 'source', 'kind') = 'snapshot'
    AND NOT endsWith(JSONExtractString(manifest, 'source', 'name'), ':holdout')
    AND run_id IN (SELECT run_id FROM run_status WHERE state IN ('completed', 'stopped'))"""


def last_run(store: Store, snapshot_id: str | None) -> RunRow | None:
    """The newest that ran to its end or to a limit, on this snapshot or on any. A holdout's is passed over."""
    return next(iter(runs_on(store, snapshot_id, _ON_OPEN_CASES)), None)


def candidate_outcomes(store: Store, run: RunRow) -> dict[str, Literal["passed", "failed", "ungraded"]]:
    """A case has failed if any attempt did, and passed if all that it was owed did."""
    sql = f"""
        SELECT c.case_id AS case_id, multiIf(failed > 0, 'failed', passed >= attempts, 'passed', 'ungraded') AS outcome
        FROM (SELECT case_id, attempts FROM run_cases WHERE {of_run(None)}) AS c
        LEFT JOIN (
            SELECT case_id, countIf(status = 'passed') AS passed, countIf(status IN {{failing:Array(String)}}) AS failed
            FROM results WHERE run_id = {{run_id:String}} AND config = 'candidate' GROUP BY case_id
        ) AS r ON r.case_id = c.case_id
    """
    rows = store.query(sql, run_id=run.run_id, failing=["failed", *run.manifest.policy.count_as_failed])
    return {row["case_id"]: row["outcome"] for row in rows}
