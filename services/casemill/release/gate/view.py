"""A report as it is shown today: its hashed body, and what has happened to it since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from casemill.platform.db.store import Store
from casemill.release.gate import tables as reports
from casemill.release.gate.replayed import not_comparable
from casemill.release.gate.tables import ReportRow, SignOff
from casemill.release.replay.public import RunStatus, checksum
from casemill.review.curation.public import marks_of
from casemill.traffic.drift.public import open_pages
from casemill_contracts.api.gate import IssuedReport, ListedReport, ReportMark, ReportStatus
from casemill_contracts.report import Report


@dataclass(frozen=True)
class View:
    row: ReportRow
    report: Report
    """Without its configurations while it is blind."""
    standing: ReportStatus

    @property
    def names(self) -> tuple[str | None, str]:
        return names(self.report)

    @property
    def title(self) -> str:
        baseline, candidate = self.names
        return f"{candidate} against {baseline}" if baseline else candidate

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


def view(store: Store, name: str) -> View:
    row, sign_offs = reports.find_report(store, name), reports.sign_offs(store)
    signed = next((each for each in sign_offs if each.report_id == row.report_id), None)
    standing = ReportStatus(
        created_at=row.created_at,
        created_by=row.created_by,
        signed_off_by=signed.by if signed else None,
        signed_off_at=signed.at if signed else None,
        marks=list(_marks(store, row)),
    )
    return View(row, visible(row, sign_offs), standing)


def _marks(store: Store, row: ReportRow) -> Iterator[ReportMark]:
    report, source = row.report, row.report.source
    status = store.first(RunStatus, "run_id = {id:String}", id=row.run_id) if row.run_id else None
    if status and (source.execution, source.run_state) != (status.execution, status.state):
        detail = "The run has gone on since this report was made."
        yield ReportMark(kind="superseded", detail=detail, path=f"/reports?run_id={row.run_id}")
    elif row.run_id and checksum(store, row.run_id) != row.checksum:
        detail = "No longer reproducible: some of its results were erased, have expired or have changed."
        yield ReportMark(kind="not_reproducible", detail=detail)
    known = {caveat.detail for caveat in report.caveats}
    for mark in marks_of(store, source.snapshot_id) if source.snapshot_id else ():
        if mark.kind == "not_comparable" and (detail := not_comparable(mark.reason)) not in known:
            yield ReportMark(kind="not_comparable", detail=detail)
    if (look := reports.earlier_looks(store, row) + 1) > report.policy.looks:
        detail = (
            f"This is look {look} at these configurations, and the policy planned {report.policy.looks}. "
            "Each extra look raises the chance of a false pass."
        )
        yield ReportMark(kind="extra_look", detail=detail)
    for page in open_pages(store):
        # A summary can name a model, which would give a blind report away.
        about = page.signal if report.blind else page.summary.rstrip(".")
        yield ReportMark(
            kind="open_page", detail=f"A drift page is open: {about}.", path=f"/drift/alerts/{page.alert_id}"
        )


def listed(store: Store, run_id: str | None = None, limit: int = 10**9) -> Iterator[ListedReport]:
    sign_offs = reports.sign_offs(store)
    signers = {each.report_id: each.by for each in sign_offs}
    for row in reports.newest_reports(store, run_id, limit):
        report = visible(row, sign_offs)
        baseline, candidate = names(report)
        yield ListedReport(
            **dict(row),
            baseline=baseline,
            candidate=candidate,
            cases=report.cases,
            paired=report.paired,
            evidence_level=report.evidence_level,
            policy_changed=report.policy_changed,
            signed_off_by=signers.get(row.report_id),
        )
