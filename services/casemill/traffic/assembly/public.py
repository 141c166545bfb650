"""What other services may use of assembly."""

from casemill.traffic.assembly.comments import given_feedback, shown_feedback
from casemill.traffic.assembly.definitions import (
    BAD_FEEDBACK,
    FRICTION,
    HANDOFF,
    SAFETY_BLOCK,
    SCORE,
    SCORES,
    SLICES,
    THRESHOLD,
    TOOL_FAILURE,
    reported,
)
from casemill.traffic.assembly.feedback import feedback_of, feedback_on
from casemill.traffic.assembly.feedback_totals import feedback_by_type
from casemill.traffic.assembly.filters import conditions_sql, stored_conditions
from casemill.traffic.assembly.hooks import DRAWN_AS, LABELS
from casemill.traffic.assembly.selection import matching, of_samples, selected
from casemill.traffic.assembly.tables import RequestRow
from casemill.traffic.assembly.totals import (
    application_names,
    applications,
    count_requests,
    not_understood,
    refused_records,
    unpriced_models,
    unreplayable,
)
from casemill.traffic.assembly.versions import version_marks

__all__ = ["of_samples",
    "BAD_FEEDBACK",
    "DRAWN_AS",
    "FRICTION",
    "HANDOFF",
    "LABELS",
    "SAFETY_BLOCK",
    "SCORE",
    "SCORES",
    "SLICES",
    "THRESHOLD",
    "TOOL_FAILURE",
    "RequestRow",
    "application_names",
    "applications",
    "conditions_sql",
    "count_requests",
    "feedback_by_type",
    "feedback_of",
    "feedback_on",
    "given_feedback",
    "matching",
    "not_understood",
    "refused_records",
    "reported",
    "selected",
    "shown_feedback",
    "stored_conditions",
    "unpriced_models",
    "unreplayable",
    "version_marks",
]
