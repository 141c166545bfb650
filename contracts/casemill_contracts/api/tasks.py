"""Labeling tasks, and how each got where it stands."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.labels import Label, TaskAgreement
from casemill_contracts.columns import Column, Dimension

TaskStatus = Literal[
    "created",
    "assigned",
    "in_progress",
    "submitted",
    "review_required",
    "adjudicated",
    "accepted",
    "rejected",
]


class TaskFilter(Arguments):
    state: TaskStatus | None = None


class TaskSummary(Reply):
    task_id: str
    sample_id: str
    output_id: str
    request_id: str
    state: TaskStatus
    labels_needed: int
    holder: str
    created_at: datetime


class TaskFacts(Reply):
    task_id: str
    sample_id: str
    request_id: str = ""
    output_id: str = ""
    """Set if the subject is a replay output, and not the sample itself."""
    case_id: str = ""
    app: Dimension = ""
    tenant: Dimension = ""
    reason: Dimension = ""
    """Why it was queued: the purpose of a draw, or `replay`."""
    position: float = 0.0
    """Lower is served sooner: 0 to 1 along a stratum's random order, and below 0 for targeted work."""
    labels_needed: Annotated[int, Column("UInt8")] = 1
    guideline_version: Dimension = ""
    created_at: datetime

    @property
    def subject_id(self) -> str:
        return self.output_id or self.sample_id


class Transition(Reply):
    """One change of a task's state."""

    task_id: str
    version: int
    sample_id: str
    case_id: str = ""
    tenant: Dimension = ""
    state: TaskStatus
    actor: str
    reason: Dimension
    comment: str = ""
    """The actor's own words, redacted."""
    guideline_version: Dimension
    at: datetime


class ShownTask(TaskFacts):
    state: TaskStatus
    label_id: str
    """The label that stands for it so far."""
    agreement: TaskAgreement
    labels: list[Label]
    """Every revision, unless its text may no longer be shown."""
    transitions: list[Transition]


class Rejection(Arguments):
    reason: str = Field(min_length=1, max_length=1000)


class TaskOutcome(Reply):
    state: TaskStatus


class FlagOutcome(TaskOutcome):
    others: list[str]
    """The other samples of its session, which are withdrawn with it."""
    leak_id: str | None = None
    """If words were flagged. Nothing is then withdrawn."""
