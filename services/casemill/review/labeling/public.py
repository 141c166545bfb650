"""What other services may use of labeling."""

from casemill.review.labeling.by_request import flag_requests, labeling_form, labels_so_far, lease_sample
from casemill.review.labeling.hooks import WORDS_FLAGGED
from casemill.review.labeling.planning import FOR_PEOPLE
from casemill.review.labeling.random_order import Drawn, ahead_of_turn, gaps_in, has_many_gaps, reached
from casemill.review.labeling.tables.drawn import labelled_draws
from casemill.review.labeling.tables.labels import (
    COUNTED_LABELS,
    Accepted,
    LabelRow,
    accepted_labels,
    output_grades,
)
from casemill.review.labeling.tables.outputs import BlindOutput, OutputToGrade, queue_for_grading
from casemill.review.labeling.tables.remote_tasks import RemoteTask, copies_of, outdate_copies
from casemill.review.labeling.tables.sample_labels import (
    SampleLabel,
    codes_offered,
    labelled_period,
    sample_labels,
    versions_used,
)
from casemill.review.labeling.tables.tasks import SHOWABLE, task_counts

__all__ = [
    "COUNTED_LABELS",
    "FOR_PEOPLE",
    "SHOWABLE",
    "WORDS_FLAGGED",
    "Accepted",
    "BlindOutput",
    "Drawn",
    "LabelRow",
    "OutputToGrade",
    "RemoteTask",
    "SampleLabel",
    "accepted_labels",
    "ahead_of_turn",
    "codes_offered",
    "copies_of",
    "flag_requests",
    "gaps_in",
    "has_many_gaps",
    "labeling_form",
    "labelled_draws",
    "labelled_period",
    "labels_so_far",
    "lease_sample",
    "outdate_copies",
    "output_grades",
    "queue_for_grading",
    "reached",
    "sample_labels",
    "task_counts",
    "versions_used",
]
