"""Text-free summaries of runs."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from casemill.lib.errors import NotFound
from casemill.platform.db.store import Store
from casemill.platform.db.tombstones import not_erased
from casemill.release.replay.tables.manifest import RunCase, RunRow
from casemill.release.replay.tables.results import ResultRow
from casemill.release.replay.tables.status import RunStatus
from casemill.traffic.redaction.public import READABLE_CASE
from casemill_contracts.api.replay import SideName
from casemill_contracts.results import Status

_OF_RUN = f"run_id = {{run_id:String}} AND {READABLE_CASE} AND {not_erased('loan_id')}"


class Tally(BaseModel):
    """The results of one side that share a status and a reason."""

    run_id: str
    config: SideName
    status: Status
    reason: str
    results: int
    tokens: int
    total_cost: float | None
    writes: int


def tallies(store: Store, run_ids: list[str]) -> list[Tally]:
    return store.select(
        Tally,
        f"""
        SELECT run_id, config, status, reason, count() AS results, sum(cost) AS total_cost,
            sum(if(calls > 0, ifNull(input_tokens, 0) + ifNull(output_tokens, 0), 0)) AS tokens,
            sum(attempted_writes) AS writes
        FROM results WHERE run_id IN {{ids:Array(String)}} AND {READABLE_CASE}
        GROUP BY run_id, config, status, reason ORDER BY results DESC, status, reason
        """,
        ids=run_ids,
    )


def attempts_planned(store: Store, run_ids: list[str]) -> dict[str, int]:
    """How many results each side owes."""
    sql = f"""
        SELECT run_id, sum(attempts) FROM run_cases
        WHERE run_id IN {{keys:Array(String)}} AND {READABLE_CASE} GROUP BY run_id
    """
    return store.lookup(sql, run_ids)


def newest_runs(store: Store, limit: int, offset: int = 0, case_id: str = "") -> list[RunRow]:
    """Without the batches of shadows, and without tries. With `case_id`, the tries of that case."""
    order = f"ORDER BY created_at DESC LIMIT {limit:d} OFFSET {offset:d}"
    return store.where(RunRow, f"shadow = '' AND case_id = {{case_id:String}} {order}", case_id=case_id)


def runs_on(store: Store, snapshot_id: str | None, condition: str = "1") -> list[RunRow]:
    """The latest runs on this snapshot, or on anything, without tries."""
    condition += " AND case_id = ''"
    if snapshot_id is not None:
        condition += " AND JSONExtractString(manifest, 'source', 'snapshot_id') = {id:String}"
    return store.where(RunRow, f"{condition} ORDER BY created_at DESC LIMIT 200", id=snapshot_id)


def live_case_ids(store: Store, run_id: str) -> set[str]:
    """The cases that have been neither erased nor withdrawn."""
    sql = f"SELECT groupArray(case_id) FROM run_cases WHERE {_OF_RUN}"
    return set(store.scalar(sql, run_id=run_id))


class Checksum(BaseModel, frozen=True):
    """Tells whether a run's rows have changed, without reading them out. It proves nothing about them."""

    cases: int
    rows: int


def checksum(store: Store, run_id: str) -> Checksum:
    sql = f"""
        SELECT countIf(is_case) AS cases, bitShiftRight(groupBitXor(hash), 11) AS rows FROM (
            SELECT 1 AS is_case, cityHash64(case_id, conversation, expectation) AS hash
            FROM run_cases WHERE {_OF_RUN}
            UNION ALL
            SELECT 0, cityHash64(result_id, result_hash, status, critical, grades, output)
            FROM results WHERE {_OF_RUN}
        )
    """
    return store.unfiltered.select(Checksum, sql, run_id=run_id)[0]


def abandoned(store: Store, silent_since: datetime) -> list[RunStatus]:
    """Runs that have not ended, and from which no worker has been heard."""
    condition = (
        "state IN ('queued', 'running', 'cancelling') AND at < {since:DateTime64(6, 'UTC')} "
        "AND run_id IN (SELECT run_id FROM runs)"
    )
    return store.where(RunStatus, condition, since=silent_since)


def timings(store: Store, run_id: str) -> dict[str, dict[str, float | None]]:
    """For each side, over its graded results."""
    sql = f"""
        SELECT config, medianExact(latency_ms) AS latency, medianExact(first_token_ms) AS first_token,
            medianExact(per_token_ms) AS per_token
        FROM results WHERE {_OF_RUN} AND status IN ('passed', 'failed') GROUP BY config
    """
    return {row["config"]: row for row in store.query(sql, run_id=run_id)}


def case_outcomes(
    store: Store, run_id: str, most: int, start: int, *, side: str = "", outcome: str = ""
) -> list[dict[str, Any]]:
    """Each case's statuses and reasons by side. Those that only the candidate missed come first.

    With `outcome`, only the cases in which `side` has that status or reason.
    """
    having = (
        "HAVING max(config = {side:String} AND (status = {outcome:String} OR reason = {outcome:String}))"
        if outcome
        else ""
    )
    sql = f"""
        SELECT case_id, any(request_id) AS request, max(critical AND config = 'candidate') AS is_critical,
            groupUniqArrayIf([status, reason], config = 'baseline') AS baseline,
            groupUniqArrayIf([status, reason], config = 'candidate') AS candidate
        FROM results WHERE {_OF_RUN} GROUP BY case_id {having}
        ORDER BY is_critical DESC, max(status != 'passed' AND config = 'candidate') DESC,
            max(status != 'passed' AND config = 'baseline'), case_id
        LIMIT {{most:UInt32}} OFFSET {{start:UInt32}}
    """
    return store.query(sql, run_id=run_id, start=start, most=most, side=side, outcome=outcome)


def cases_among(store: Store, run_id: str, case_ids: list[str]) -> list[RunCase]:
    return store.where(
        RunCase, f"{_OF_RUN} AND case_id IN {{ids:Array(String)}}", run_id=run_id, ids=case_ids
    )


def one_case(store: Store, run_id: str, case_id: str) -> tuple[RunCase, list[ResultRow]]:
    condition, ids = f"{_OF_RUN} AND case_id = {{case_id:String}}", {"run_id": run_id, "case_id": case_id}
    case = store.first(RunCase, condition, **ids)
    if case is None:
        raise NotFound("The run has no such case. It may have been erased or withdrawn.")
    return case, store.where(ResultRow, f"{condition} ORDER BY attempt, config", **ids)
