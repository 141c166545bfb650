"""Feedback, as it was sent."""

from datetime import datetime

from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill_contracts.base import Origin
from casemill_contracts.columns import Dimension


class FeedbackRow(Row):
    """A signal about a request."""

    table = Table(
        "feedback",
        owner="redaction",
        order_by="target, feedback_id",
        keep_earliest="arrived_at",
        retention=(Retention(TEXT_FREE_DAYS, "arrived_at"),),
        erase_by=("target",),
        tenant_filter=(
            "(target, app) IN (SELECT arrayJoin(aliases), arrayJoin([app, left(app, 0)]) FROM requests WHERE {own})"
        ),
    )
    feedback_id: str
    target: str
    """One of the request's aliases."""
    app: Dimension = ""
    """Empty if the sender did not say."""
    tenants: tuple[str, ...] = ()
    """If the sender was limited to tenants, it counts only for their requests."""
    type: Dimension
    """In lower case: rating, retry, edit, handoff, task_success, complaint, safety_block or another."""
    value: float
    """From 0 to 1. For rating and task_success 1 is good; for the others it says that it happened."""
    source: Dimension = "user"
    confidence: float = 1.0
    origin: Origin
    given_at: datetime
    """For a record without a time, exactly `arrived_at`."""
    arrived_at: datetime
    carried: bool = False
    """It came inside its request's record."""
