"""What other services may use of gate."""

from casemill.release.gate.tables import ReportRow, find_report, newest_reports, report_id, sign_offs

__all__ = ["ReportRow", "find_report", "newest_reports", "report_id", "sign_offs"]
