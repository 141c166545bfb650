"""A report as it is shown today: its hashed body, and what has happened to it since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from casemill.platform.db.store import Store
from casemill.release.gate import tables as reports
from casemill.release.gate.soundness import soundness_of
from casemill.release.gate.tables import ReportRow, SignOff
from casemill.release.replay.public import RUNS
from casemill_contracts.api.gate import IssuedReport, ListedReport, ReportStatus
from casemill_contracts.report import Report


@dataclass(frozen=True)
class ShownReport:
    row: ReportRow
    report: Report
    """Without its configurations while it is blind."""
    standing: ReportStatus

    @property
    def title(self) -> str:
        baseline, candidate = names(self.report)
        return f"{candidate} against {baseline}" if baseline else candidate

    @property
    def headline(self) -> str:
        return self.standing.headline(self.report.verdict)

    def issued(self) -> IssuedReport:
        body = self.row.body if self.report.configurations else self.row.body | {"configurations": None}
        return IssuedReport(
            report_id=self.row.report_id, report_hash=self.row.report_hash, **body, standing=self.standing
        )


def names(report: Report) -> tuple[str | None, str]:
    if report.configurations:
        return report.configurations.baseline, report.configurations.candidate
    return "a blind baseline" if report.baseline else None, "A blind candidate"


def visible(row: ReportRow, sign_offs: Sequence[SignOff]) -> Report:
    """The one place that hides a blind report's configurations."""
    return row.report.model_copy(update={"configurations": None}) if row.hidden(sign_offs) else row.report


def view(store: Store, name: str) -> ShownReport:
    row, sign_offs = reports.find_report(store, name), reports.sign_offs(store)
    signed = next((each for each in sign_offs if each.report_id == row.report_id), None)
    standing = ReportStatus(
        created_at=row.created_at,
        created_by=row.created_by,
        signed_off_by=signed.by if signed else None,
        signed_off_at=signed.at if signed else None,
        **dict(soundness_of(store, row)),
    )
    return ShownReport(row, visible(row, sign_offs), standing)


def listed(
    store: Store, run_id: str | None = None, limit: int = 10**9, offset: int = 0
) -> Iterator[ListedReport]:
    sign_offs = reports.sign_offs(store)
    signers = {each.report_id: each.by for each in sign_offs}
    for row in reports.newest_reports(store, run_id and RUNS.full_id(store, run_id), limit, offset):
        report = visible(row, sign_offs)
        baseline, candidate = names(report)
        yield ListedReport(
            **dict(row),
            baseline=baseline,
            candidate=candidate,
            snapshot_id=report.source.snapshot_id,
            cases=report.cases,
            paired=report.paired,
            evidence_level=report.evidence_level,
            policy_changed=report.policy_changed,
            signed_off_by=signers.get(row.report_id),
        )
