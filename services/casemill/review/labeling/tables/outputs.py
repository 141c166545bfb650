"""Outputs that people grade without knowing which configuration made them."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from casemill.platform.db.table import SAMPLE_DAYS, Retention, Row, Table
from casemill.platform.stage import Outcome
from casemill_contracts.chat import Conversation
from casemill_contracts.columns import Dimension
from casemill_contracts.events.runs import OutputQueued


class OutputToGrade(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    output_id: str
    case_id: str
    sample_id: str = ""
    request_id: str = ""
    tenant: Dimension = ""
    conversation: Conversation
    """The case's input, followed by the output."""
    rubric: tuple[str, ...]
    """The output passes if all of these lines hold; without any, if it is a good answer."""
    loan_id: str = ""
    """Set if replay had tool results from other requests of the session."""


class BlindOutput(Row, OutputToGrade):
    """An output in the labeling queue. It names no run or side, and equal outputs are graded once."""

    table = Table(
        "blind_outputs",
        owner="labeling",
        order_by="output_id",
        keep_earliest="created_at",
        retention=(Retention(SAMPLE_DAYS, "created_at"),),
        erase_by=("sample_id", "case_id", "loan_id"),
        settings={"index_granularity": 256},
    )
    created_at: datetime


def queue_for_grading(outputs: Iterable[OutputToGrade], now: datetime) -> Outcome:
    """What to commit, so that each distinct output gets a task."""
    # In the order of their hashes, so that the queue's order does not give the sides away.
    distinct = sorted({output.output_id: output for output in outputs}.items())
    return Outcome(
        rows=[BlindOutput(**dict(output), created_at=now) for _, output in distinct],
        events=[OutputQueued(output_id=output_id) for output_id, _ in distinct],
    )
