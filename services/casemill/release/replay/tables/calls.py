"""Calls that were paid for, so that resuming a run does not make them again."""

from datetime import datetime

from casemill.lib.engines.completion import Completion
from casemill.platform.db.table import UNSAMPLED_TEXT_DAYS, Retention, Row, Table
from casemill_contracts.api.replay import SideName
from casemill_contracts.columns import Dimension


class CallRow(Row):
    """A redacted reply within an attempt that had not yet ended."""

    table = Table(
        "run_calls",
        owner="replay",
        order_by="run_id, call_hash",
        retention=(Retention(UNSAMPLED_TEXT_DAYS, "at"),),
        erase_by=("sample_id", "case_id", "loan_id"),
    )
    run_id: str
    call_hash: str
    """Covers the attempt, the call's place in it and the whole request."""
    result_id: str
    config: SideName
    case_id: str
    sample_id: str = ""
    tenant: Dimension = ""
    completion: Completion
    at: datetime
    loan_id: str = ""
