"""Anchors, the hidden tasks that labelers were given, and queues."""

from datetime import datetime
from typing import Annotated, Literal

from casemill.platform.db.table import SAMPLE_DAYS, Retention, Row, Table
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.tables.tasks import TaskState, TransitionRow
from casemill_contracts.api.team import QueueFacts
from casemill_contracts.columns import Column, Dimension

Kind = Literal["anchor", "repeat"]


class AnchorRow(Row):
    """A task whose accepted label is the known answer, so that correcting the label corrects the scores."""

    table = Table(
        "anchors",
        owner="labeling",
        order_by="task_id",
        keep_highest="version",
        # For as long as its text can be served, and then for as long as the answers are kept.
        retention=(Retention(2 * SAMPLE_DAYS, "at"),),
        erase_by=("sample_id",),
    )
    task_id: str
    sample_id: str
    tenant: Dimension
    version: Annotated[int, Column("UInt32")]
    state: Literal["active", "retired", "void"]
    by: str
    at: datetime


class HiddenTaskRow(Row):
    """One labeler's copy of a task, as an anchor or a repeat.

    Its state and labels are here and in no other table, so no query of labels can count them by mistake.
    """

    table = Table(
        "hidden_tasks",
        owner="labeling",
        order_by="task_id",
        keep_highest="version",
        retention=(Retention(SAMPLE_DAYS, "at"),),
        erase_by=("sample_id",),
    )
    task_id: str
    source_id: str
    """The task that it copies."""
    sample_id: str
    tenant: Dimension
    kind: Kind
    annotator: str
    version: Annotated[int, Column("UInt32")] = 0
    done: bool = False
    """It was labelled or skipped."""
    expires_at: datetime | None = None
    answer: Literal["", "pass", "fail"] = ""
    source: Dimension = "human"
    guideline_version: Dimension = ""
    seconds: float | None = None
    """From its lease to its label."""
    state: TaskState | None = None
    labels: tuple[LabelRow, ...] = ()
    transitions: tuple[TransitionRow, ...] = ()
    at: datetime


class QueueRow(Row, QueueFacts):
    """Which tasks some people get."""

    table = Table(
        "queues", owner="labeling", order_by="name", keep_highest="revision", retention=(), erase_by=()
    )
    revision: Annotated[int, Column("UInt32")] = 0
    removed: bool = False
