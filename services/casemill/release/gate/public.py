"""What other services may use of gate."""

from casemill.release.gate.other_failures import configuration_of
from casemill.release.gate.soundness import soundness_of
from casemill.release.gate.tables import ReportRow, find_report, newest_reports, report_id, sign_offs

__all__ = [
    "ReportRow",
    "configuration_of",
    "find_report",
    "newest_reports",
    "report_id",
    "sign_offs",
    "soundness_of",
]
