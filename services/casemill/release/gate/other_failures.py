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
from casemill.release.replay.public import RunRow, original_of, status_of, stored_run
from casemill_contracts.engine import Engine, Function
from casemill_contracts.report import Verdict


def configuration_of(engine: Engine | Function) -> str:
    """What answers depend on. The address is left out, since staging and production have their own."""
    if isinstance(engine, Function):
        return content_hash(engine)
    shared = engine.model_dump(include={"model", "system_prompt", "parameters", "agent"})
    return content_hash(shared | engine.overrides())


@dataclass
class ComparedReport:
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

    def others(self, verdict: Verdict) -> Iterator["ComparedReport"]:
        """The other reports of this verdict on the same candidate, newest first."""
        condition = "run_id = '' AND verdict = {verdict:String} ORDER BY created_at DESC"
        for row in self.store.where(ReportRow, condition, verdict=verdict):
            other = ComparedReport(self.store, row)
            if other._names[1] == self._names[1] and row.report.results_hash != self.row.report.results_hash:
                yield other

    def newer_than(self, other: "ComparedReport") -> bool:
        return self._sent > other._sent

    def shares_cases(self, other: "ComparedReport") -> bool:
        """Unrelated files may have a few ids in common."""
        return 2 * len(self.cases.keys() & other.cases.keys()) > min(len(self.cases), len(other.cases))

    def contradicts(self, passed: "ComparedReport") -> bool:
        """Whether this FAIL, if it is newer, speaks of the same cases."""
        return self.shares_cases(passed)

    def answers(self, failed: "ComparedReport") -> bool:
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
class RunReport(ComparedReport):
    """Runs are compared, not reports: judging an old run again makes no new evidence."""

    run: RunRow

    @property
    def baseline(self) -> object:
        """At another address, or while it gives one reply to everything, it is not the same baseline."""
        engine = self.run.manifest.baseline
        return engine and (configuration_of(engine), engine.base_url, gave_one_reply(self.row.report))

    @cached_property
    def _original(self) -> RunRow:
        return original_of(self.store, self.run)

    @cached_property
    def _ended(self) -> datetime:
        return status_of(self.store, self._original.run_id).at

    def others(self, verdict: Verdict) -> Iterator[ComparedReport]:
        ours = configuration_of(self.run.manifest.candidate)
        judged = "SELECT run_id FROM reports WHERE verdict = {verdict:String}"
        for run in self.store.where(
            RunRow, f"run_id IN ({judged}) ORDER BY created_at DESC", verdict=verdict
        ):
            same = run.run_id != self.run.run_id and configuration_of(run.manifest.candidate) == ours
            if same and (row := self._counted_report(run, verdict)):
                yield RunReport(self.store, row, run)

    def _counted_report(self, run: RunRow, verdict: Verdict) -> ReportRow | None:
        """By the run's own policy or by this report's. Trying another one on it does not count."""
        latest = {e.report.policy_hash: e for e in reports.newest_reports(self.store, run.run_id)[::-1]}
        policy = self.row.report.policy
        counted = (e for e in latest.values() if not e.report.policy_changed or e.report.policy == policy)
        return next((each for each in counted if each.verdict == verdict), None)

    def newer_than(self, other: ComparedReport) -> bool:
        assert isinstance(other, RunReport)
        if self._original.run_id == other._original.run_id:
            return self.run.created_at > other.run.created_at
        return self._original.created_at > other._original.created_at or self._ended > other._ended

    def shares_cases(self, other: ComparedReport) -> bool:
        same_snapshot = self.row.report.source.snapshot_id == other.row.report.source.snapshot_id != ""
        return same_snapshot or not self.cases.keys().isdisjoint(other.cases)

    def contradicts(self, passed: ComparedReport) -> bool:
        """Each run on traffic draws other requests, so the set's name is enough."""
        assert isinstance(passed, RunReport)
        ours, theirs = self.run.manifest.source, passed.run.manifest.source
        same_traffic = not ours.snapshot_id and (ours.kind, ours.name) == (theirs.kind, theirs.name)
        return same_traffic or self.shares_cases(passed)


def failures_against(store: Store, row: ReportRow) -> tuple[ReportRow | None, ReportRow | None]:
    """For a PASS: the latest newer FAIL, and the latest earlier one that no PASS has answered."""
    run = stored_run(store, row.run_id) if row.run_id else None
    if row.run_id and run is None:
        return None, None
    ours = RunReport(store, row, run) if run else ComparedReport(store, row)
    failures = list(ours.others("FAIL"))
    newer = (each for each in failures if each.newer_than(ours) and each.contradicts(ours))
    unanswered = (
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
    return next((each.row for each in newer), None), next((each.row for each in unanswered), None)
