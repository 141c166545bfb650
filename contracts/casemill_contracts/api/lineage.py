"""What was made from what."""

from datetime import datetime

from casemill_contracts.api.base import Reply
from casemill_contracts.columns import Dimension


class LineageEntry(Reply):
    """One step made one thing from another."""

    made_kind: Dimension
    made_id: str
    source_kind: Dimension
    source_id: str
    request_id: str
    sample_id: str
    trace_key: str
    case_id: str = ""
    step: Dimension
    step_version: Dimension
    step_trace_id: str
    """The trace of the step's own span."""
    note: str
    at: datetime
