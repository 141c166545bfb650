"""Finding a FAIL of the configuration that a report passed: a newer one, or an earlier one that still stands."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.release.gate import tables as reports
from casemill.release.gate.baselines import gave_one_reply
from casemill.release.gate.tables import ReportCase, ReportRow
from casemill.release.replay.public import RunRow, status_of
from casemill_contracts.engine import Engine
from casemill_contracts.report import Verdict


def configuration_of(engine: Engine) -> str:
    """What answers depend on. The address is left out, since staging and production have their own."""
    shared = engine.model_dump(include={"model", "system_prompt", "parameters", "agent"})
    return content_hash(shared | engine.overrides())


@dataclass
class Judged:
    """A report, and what tells it from others on the same candidate. This one is on another harness's results."""

    store: Store
    row: ReportRow

    @cached_property
    def cases(self) -> Mapping[str, ReportCase]:
        """Those in which the candidate was graded."""
        condition = "report_id = {id:String} AND candidate IS NOT NULL"
        found = self.store.unfiltered.where(ReportCase, condition, id=self.row.report_id)
        return {case.case_id: case for case in found}

    @property
    def baseline(self) -> object:
        return self._names[0]

    @property
    def _names(self) -> tuple[str | None, str | None]:
        named = self.row.report.configurations
        return (named.baseline, named.candidate) if named else (None, None)

    @cached_property
    def _sent(self) -> datetime:
        return reports.last_sent(self.store, self.row)

    def others(self, verdict: Verdict) -> Iterator["Judged"]:
        """The other reports of this verdict on the same candidate, newest first."""
        condition = "run_id = '' AND verdict = {verdict:String} ORDER BY created_at DESC"
        for row in self.store.where(ReportRow, condition, verdict=verdict):
            other = Judged(self.store, row)
            if other._names[1] == self._names[1] and row.report.results_hash != self.row.report.results_hash:
                yield other

    def newer_than(self, other: "Judged") -> bool:
        return self._sent > other._sent

    def shares_cases(self, other: "Judged") -> bool:
        """Unrelated files may have a few ids in common."""
        return 2 * len(self.cases.keys() & other.cases.keys()) > min(len(self.cases), len(other.cases))

    def contradicts(self, passed: "Judged") -> bool:
        """Whether this FAIL, if it is newer, speaks of the same cases."""
        return self.shares_cases(passed)

    def answers(self, failed: "Judged") -> bool:
        """Whether this PASS went over what an earlier FAIL found."""
        left_out = [then for case_id, then in failed.cases.items() if case_id not in self.cases]
        # A case that it passed may have been retired since. A limit has no such excuse.
        if any(then.critical or then.candidate != 1 or self.row.report.selection for then in left_out):
            return False
        return self.baseline == failed.baseline or all(
            self.cases[case_id].candidate == 1
            for case_id, then in failed.cases.items()
            if then.kind in ("critical", "loss")
        )


@dataclass
class JudgedRun(Judged):
    """Runs are compared, not reports: judging an old run again makes no new evidence."""

    run: RunRow

    @property
    def baseline(self) -> object:
        """At another address, or while it gives one reply to everything, it is not the same baseline."""
        engine = self.run.manifest.baseline
        return engine and (configuration_of(engine), engine.base_url, gave_one_reply(self.row.report))

    @cached_property
    def _origin(self) -> RunRow:
        """The run that made the outputs, if this one only graded them again."""
        run = self.run
        while run.manifest.regrade_of and (earlier := _run(self.store, run.manifest.regrade_of)):
            run = earlier
        return run

    @cached_property
    def _ended(self) -> datetime:
        return status_of(self.store, self._origin.run_id).at

    def others(self, verdict: Verdict) -> Iterator[Judged]:
        ours = configuration_of(self.run.manifest.candidate)
        judged = "SELECT run_id FROM reports WHERE verdict = {verdict:String}"
        for run in self.store.where(
            RunRow, f"run_id IN ({judged}) ORDER BY created_at DESC", verdict=verdict
        ):
            same = run.run_id != self.run.run_id and configuration_of(run.manifest.candidate) == ours
            if same and (row := self._standing(run, verdict)):
                yield JudgedRun(self.store, row, run)

    def _standing(self, run: RunRow, verdict: Verdict) -> ReportRow | None:
        """By the run's own policy or by this report's. Trying another one on it does not count."""
        latest = {e.report.policy_hash: e for e in reports.newest_reports(self.store, run.run_id)[::-1]}
        policy = self.row.report.policy
        counted = (e for e in latest.values() if not e.report.policy_changed or e.report.policy == policy)
        return next((each for each in counted if each.verdict == verdict), None)

    def newer_than(self, other: Judged) -> bool:
        assert isinstance(other, JudgedRun)
        if self._origin.run_id == other._origin.run_id:
            return self.run.created_at > other.run.created_at
        return self._origin.created_at > other._origin.created_at or self._ended > other._ended

    def shares_cases(self, other: Judged) -> bool:
        same_snapshot = self.row.report.source.snapshot_id == other.row.report.source.snapshot_id != ""
        return same_snapshot or not self.cases.keys().isdisjoint(other.cases)

    def contradicts(self, passed: Judged) -> bool:
        """Each run on traffic draws other requests, so the set's name is enough."""
        assert isinstance(passed, JudgedRun)
        ours, theirs = self.run.manifest.source, passed.run.manifest.source
        same_traffic = not ours.snapshot_id and (ours.kind, ours.name) == (theirs.kind, theirs.name)
        return same_traffic or self.shares_cases(passed)


def _run(store: Store, run_id: str) -> RunRow | None:
    return store.first(RunRow, "run_id = {id:String}", id=run_id)


def failures_against(store: Store, row: ReportRow) -> tuple[ReportRow | None, ReportRow | None]:
    """For a PASS: the latest newer FAIL, and the latest earlier one that no PASS has answered."""
    run = _run(store, row.run_id) if row.run_id else None
    if row.run_id and run is None:
        return None, None
    ours = JudgedRun(store, row, run) if run else Judged(store, row)
    failures = list(ours.others("FAIL"))
    newer = (each for each in failures if each.newer_than(ours) and each.contradicts(ours))
    standing = (
        each
        for each in failures
        if not each.newer_than(ours)
        and each.shares_cases(ours)
        and not ours.answers(each)
        and not any(
            other.newer_than(each) and other.shares_cases(each) and other.answers(each)
            for other in ours.others("PASS")
        )
    )
    return next((each.row for each in newer), None), next((each.row for each in standing), None)
