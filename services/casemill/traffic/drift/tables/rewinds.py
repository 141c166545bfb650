"""What undoing an import takes out of drift."""

from datetime import datetime

from pydantic import BaseModel

from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.traffic.drift.tables.series import ImportPlan, Series


class Cut(BaseModel):
    series: list[Series] = []
    """Each as it stood before the import. One that began with it has no windows."""
    plans: list[ImportPlan] = []
    """The import's own and those that continued it, in order. What is left of their rows is judged again."""
    alert_ids: list[str] = []
    """The alerts of the windows that go."""


class Rewind(Row):
    """It is written before anything is deleted, so that a retry makes the same cut."""

    table = Table(
        "drift_rewinds",
        owner="drift",
        order_by="undo_id",
        keep_highest="at",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    undo_id: str
    cut: Cut
    made: bool = False
    """The windows are gone, and only judging again is left."""
    at: datetime
