"""What other services may use of labeling."""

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
    "LabelRow",
    "OutputToGrade",
    "RemoteTask",
    "accepted_labels",
    "copies_of",
    "output_grades",
    "queue_for_grading",
    "task_counts",
]
