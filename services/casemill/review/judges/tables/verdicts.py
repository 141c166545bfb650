"""The cache of what judges have said."""

from datetime import datetime
from typing import Literal

from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import Retention, Row, Table
from casemill_contracts.columns import Dimension

CACHE_DAYS = 30

Answer = Literal["yes", "no", "A", "B", "tie", "cannot_tell", "invalid"]


class VerdictRow(Row):
    """A judge's redacted reply to one question. Equal texts of two samples have a row each, so erasure is exact."""

    table = Table(
        "judge_verdicts",
        owner="judges",
        order_by="judge_id, subject_id, question_hash",
        keep_earliest="at",
        retention=(Retention(CACHE_DAYS, "at"),),
        erase_by=("sample_id", "case_id", "loan_id"),
    )
    judge_id: Dimension
    subject_id: str
    """The case, or else the sample."""
    question_hash: str
    """Covers the judge's version, the whole request, and how many invalid replies it has had."""
    sample_id: str = ""
    case_id: str = ""
    loan_id: str = ""
    tenant: Dimension = ""
    answer: Answer
    reason: str = ""
    """The judge's own, or what made its reply invalid."""
    evidence: str = ""
    model: Dimension = ""
    """As the engine reported it."""
    tokens: int = 0
    cost: float = 0
    paid_by: Dimension
    """The run or job that asked first."""
    at: datetime


def cached(store: Store, judge_id: str, subject_ids: set[str]) -> list[VerdictRow]:
    condition = "judge_id = {judge:String} AND subject_id IN {keys:Array(String)}"
    parts = (store.where(VerdictRow, condition, judge=judge_id, keys=keys) for keys in chunks(subject_ids))
    return [row for part in parts for row in part]
