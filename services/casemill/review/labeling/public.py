"""What other services may use of labeling."""

from casemill.review.labeling.random_order import Drawn, ahead_of_turn, has_many_gaps, reached
from casemill.review.labeling.tables.drawn import labelled_draws
from casemill.review.labeling.tables.labels import (
    COUNTED_LABELS,
    Accepted,
    LabelRow,
    accepted_labels,
    output_grades,
)
from casemill.review.labeling.tables.outputs import BlindOutput, OutputToGrade, queue_for_grading
from casemill.review.labeling.tables.remote_tasks import RemoteTask, copies_of
from casemill.review.labeling.tables.tasks import SHOWABLE, task_counts

__all__ = [
    "COUNTED_LABELS",
    "SHOWABLE",
    "Accepted",
    "BlindOutput",
    "Drawn",
    "LabelRow",
    "OutputToGrade",
    "RemoteTask",
    "accepted_labels",
    "ahead_of_turn",
    "copies_of",
    "has_many_gaps",
    "labelled_draws",
    "output_grades",
    "queue_for_grading",
    "reached",
    "task_counts",
]
