"""Finding a newer FAIL of the configuration that a report passed."""

from datetime import datetime

from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.release.gate import tables as reports
from casemill.release.gate.tables import ReportRow
from casemill.release.replay.public import RunRow, status_of
from casemill_contracts.engine import Engine


def configuration_of(engine: Engine) -> str:
    """What answers depend on. The address is left out, since staging and production have their own."""
    return content_hash(engine.model_dump(include={"model", "system_prompt", "parameters", "agent"}))


def later_failure(store: Store, row: ReportRow) -> ReportRow | None:
    return _of_runs(store, row) if row.run_id else _of_results(store, row)


def _of_runs(store: Store, row: ReportRow) -> ReportRow | None:
    if (ours := _run(store, row.run_id)) is None:
        return None
    # Runs are compared, not reports: judging an old run again makes no new evidence.
    origin = _origin(store, ours)
    ended = status_of(store, origin.run_id).at
    for run in _failed_since(store, origin.created_at):
        if run.run_id == ours.run_id or _subject(run) != _subject(ours):
            continue
        theirs = _origin(store, run)
        if theirs.run_id == origin.run_id:
            newer = run.created_at > ours.created_at
        else:
            newer = theirs.created_at > origin.created_at or status_of(store, theirs.run_id).at > ended
        if newer and (failed := _standing_failure(store, run, row)):
            return failed
    return None


def _run(store: Store, run_id: str) -> RunRow | None:
    return store.first(RunRow, "run_id = {id:String}", id=run_id)


def _origin(store: Store, run: RunRow) -> RunRow:
    """The run that made the outputs, if this one only graded them again."""
    earlier = _run(store, run.manifest.regrade_of) if run.manifest.regrade_of else None
    return _origin(store, earlier) if earlier else run


def _subject(run: RunRow) -> tuple[str, object]:
    """The configuration, and its snapshot or else the name of its set."""
    source = run.manifest.source
    return configuration_of(run.manifest.candidate), source.snapshot_id or (source.kind, source.name)


def _failed_since(store: Store, since: datetime) -> list[RunRow]:
    failed = "SELECT run_id FROM reports WHERE verdict = 'FAIL' AND created_at > {at:DateTime64(6, 'UTC')}"
    return store.where(RunRow, f"run_id IN ({failed}) ORDER BY created_at DESC", at=since)


def _standing_failure(store: Store, run: RunRow, passed: ReportRow) -> ReportRow | None:
    """By the run's own policy or by the one that passed. Trying a stricter one on it does not count."""
    latest = {each.report.policy_hash: each for each in reports.newest_reports(store, run.run_id)[::-1]}
    counted = (
        e for e in latest.values() if not e.report.policy_changed or e.report.policy == passed.report.policy
    )
    return next((each for each in counted if each.verdict == "FAIL"), None)


def _of_results(store: Store, row: ReportRow) -> ReportRow | None:
    """Another harness's configurations are known only by their names."""
    report = row.report
    for other in reports.failed_results_since(store, row):
        if (
            other.report.configurations == report.configurations
            and other.report.results_hash != report.results_hash
            and reports.same_cases(store, row.report_id, other.report_id)
        ):
            return other
    return None
