"""Release reports: the hashed body, its cases row by row so that they can be erased, and sign-offs."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property

from pydantic import JsonValue

from casemill.lib.errors import Conflict, NotFound
from casemill.lib.ids import content_hash
from casemill.platform.db.hashes import Hashed
from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.release.replay.public import Checksum
from casemill.traffic.redaction.public import READABLE_CASE
from casemill_contracts.api.gate import CaseOutcome
from casemill_contracts.report import Report, Verdict


class ReportRow(Row):
    """A verdict with its evidence. It is written after its cases, and never changes."""

    table = Table(
        "reports", owner="gate", order_by="report_id", keep_earliest="created_at", retention=(), erase_by=()
    )
    report_id: str
    report_hash: str
    """SHA-256 of the body's canonical JSON."""
    run_id: str = ""
    verdict: Verdict
    comparison: str = ""
    """Equal for runs of the same two configurations, so that looks at them can be counted."""
    checksum: Checksum | None = None
    """Of the run, when it was judged."""
    body: dict[str, JsonValue]
    """Kept as it was hashed, whatever fields later versions add."""
    created_at: datetime
    created_by: str

    @cached_property
    def report(self) -> Report:
        return Report.model_validate(self.body)

    def hidden(self, sign_offs: Sequence["SignOff"]) -> bool:
        """Whether it is still blind. One sign-off opens all of a run's reports."""
        lifted = any(
            each.report_id == self.report_id or each.run_id == self.run_id != "" for each in sign_offs
        )
        return self.report.blind and not lifted


class ReportCase(Row, CaseOutcome):
    """How one case counted in one report."""

    table = Table(
        "report_cases",
        owner="gate",
        order_by="report_id, case_id",
        keep_earliest="created_at",
        retention=(Retention(TEXT_FREE_DAYS, "created_at"),),
        erase_by=("case_id", "sample_id"),
    )
    created_at: datetime

    @property
    def kind(self) -> str:
        """What makes it one of the `changed_cases`."""
        if self.critical:
            return "critical"
        if self.candidate is None:
            return "not graded"
        if self.baseline is None or self.baseline == self.candidate:
            return "failed"
        return "loss" if self.candidate < self.baseline else "gain"


class SignOff(Row):
    """A person took responsibility for a report. That ends the blindness of the report and its run."""

    table = Table(
        "report_signoffs", owner="gate", order_by="report_id", keep_earliest="at", retention=(), erase_by=()
    )
    report_id: str
    run_id: str = ""
    by: str
    at: datetime


class AnsweredRequest(Row):
    """The report that answered a request with an idempotency key."""

    table = Table(
        "report_requests",
        owner="gate",
        order_by="key_hash",
        keep_earliest="at",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    key_hash: str
    request_hash: str
    report_id: str
    at: datetime


class Submission(Row):
    """When another harness's results were last sent. Equal results give the same report, however much later."""

    table = Table(
        "report_submissions", owner="gate", order_by="report_id", keep_highest="at", retention=(), erase_by=()
    )
    report_id: str
    at: datetime


REPORTS = Hashed(ReportRow, "rpt_", "report_id", "report_hash")


def report_id(report_hash: str) -> str:
    return f"rpt_{report_hash[:20]}"


def find_report(store: Store, name: str) -> ReportRow:
    """The report of this id or hash, or of the beginning of either."""
    if (row := REPORTS.find(store, name)) is None:
        raise NotFound("No report has that id or hash. `casemill report list` shows them.")
    if content_hash(row.body) != row.report_hash or row.verdict != row.report.verdict:
        raise Conflict(f"{row.report_id} no longer matches its hash. Restore it from a backup.")
    return row


def newest_reports(
    store: Store, run_id: str | None = None, limit: int = 10**9, offset: int = 0
) -> list[ReportRow]:
    condition = "1" if run_id is None else "run_id = {run_id:String}"
    order = "ORDER BY created_at DESC LIMIT {limit:UInt32} OFFSET {offset:UInt32}"
    return store.where(ReportRow, f"{condition} {order}", run_id=run_id, limit=limit, offset=offset)


def latest_reports(store: Store, run_ids: Iterable[str]) -> dict[str, ReportRow]:
    """By run."""
    rows = sorted(store.among(ReportRow, "run_id", run_ids), key=lambda row: row.created_at)
    return {row.run_id: row for row in rows}


def earlier_looks(store: Store, row: ReportRow) -> int:
    """How many other runs of the same two configurations had reached a verdict before.

    Without a margin nothing is estimated, so a run that follows only passes is no second chance.
    """
    ignored = ["INCOMPLETE", *["PASS"] * (row.report.policy.margin is None)]
    sql = """
        SELECT uniqExact(run_id) FROM reports
        WHERE comparison = {comparison:String} AND comparison != '' AND run_id != {run_id:String}
            AND verdict NOT IN {ignored:Array(String)} AND created_at < {at:DateTime64(6, 'UTC')}
    """
    own = {"comparison": row.comparison, "run_id": row.run_id, "at": row.created_at}
    return int(store.scalar(sql, **own, ignored=ignored))


def last_sent(store: Store, row: ReportRow) -> datetime:
    sent = store.first(Submission, "report_id = {id:String}", id=row.report_id)
    return sent.at if sent else row.created_at


def changed_cases(store: Store, report_id: str, limit: int, offset: int = 0) -> list[ReportCase]:
    """All but the cases that both sides passed: critical ones, losses, gains, failures, then gaps."""
    condition = f"""
        report_id = {{id:String}} AND {READABLE_CASE}
        AND (critical OR ifNull(candidate, 0) < 1 OR ifNull(baseline, 1) < 1)
        ORDER BY critical DESC, ifNull(candidate < baseline, 0) DESC, ifNull(candidate > baseline, 0) DESC,
            isNull(candidate), case_id
        LIMIT {{limit:UInt32}} OFFSET {{offset:UInt32}}
    """
    return store.where(ReportCase, condition, id=report_id, limit=limit, offset=offset)


def all_cases(store: Store, report_id: str) -> list[ReportCase]:
    return store.where(
        ReportCase, f"report_id = {{id:String}} AND {READABLE_CASE} ORDER BY case_id", id=report_id
    )


def sign_offs(store: Store) -> list[SignOff]:
    return store.where(SignOff, "1 ORDER BY at")


def run_signed_off(store: Store, run_id: str) -> bool:
    return store.first(SignOff, "run_id = {run_id:String}", run_id=run_id) is not None
