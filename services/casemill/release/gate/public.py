"""What other services may use of gate."""

from casemill.release.gate.other_failures import configuration_of
from casemill.release.gate.soundness import soundness_of
from casemill.release.gate.tables import (
    REPORTS,
    ReportRow,
    find_report,
    latest_reports,
    newest_reports,
    report_id,
    sign_offs,
)

__all__ = [
    "REPORTS",
    "ReportRow",
    "configuration_of",
    "find_report",
    "latest_reports",
    "newest_reports",
    "report_id",
    "sign_offs",
    "soundness_of",
]
