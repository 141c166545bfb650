"""What other services may use of assembly."""

from casemill.traffic.assembly.arrivals import Arrivals
from casemill.traffic.assembly.comments import feedback_shown_on, given_feedback, shown_feedback
from casemill.traffic.assembly.definitions import (
    ANY_FRICTION,
    BAD_FEEDBACK,
    FRICTION,
    HANDOFF,
    LOW_SCORE,
    SAFETY_BLOCK,
    SCORE,
    SCORES,
    SESSION,
    SLICES,
    THRESHOLD,
    TOOL_FAILURE,
    USAGE,
    reported,
)
from casemill.traffic.assembly.facets import MOST_VALUES, Breakdown, Extent, breakdown, extent
from casemill.traffic.assembly.feedback import feedback_of, feedback_on
from casemill.traffic.assembly.feedback_totals import feedback_by_type
from casemill.traffic.assembly.filters import (
    FEEDBACK,
    as_stored,
    bind,
    conditions_sql,
    stored_conditions,
    tenant_sql,
    topic_sql,
)
from casemill.traffic.assembly.hooks import DRAWN_AS, KNOWN_TOPICS, LABELS, TOPIC_GIVER, KnownTopic
from casemill.traffic.assembly.listing import (
    keys_sql,
    labels_of,
    listed_lines,
    listed_sheet,
    requests_by_key,
    shown_to,
)
from casemill.traffic.assembly.naming import requests_named
from casemill.traffic.assembly.phrases import redacted_phrase
from casemill.traffic.assembly.selection import (
    match_of,
    matching,
    of_samples,
    selected,
    without_personal_values,
)
from casemill.traffic.assembly.sentences import is_shown_fact, named_attributes
from casemill.traffic.assembly.sessions import ranked_sessions, session_turns, turn_keys
from casemill.traffic.assembly.showing import find_request, opened_with_step, require_step, steps_of
from casemill.traffic.assembly.tables import RequestRow
from casemill.traffic.assembly.tenants import organisations
from casemill.traffic.assembly.topics import merges, set_topics, topic_names, topics_called, topics_of_samples
from casemill.traffic.assembly.totals import (
    application_names,
    applications,
    count_requests,
    not_understood,
    refused_records,
    unpriced_models,
    unreplayable,
)
from casemill.traffic.assembly.versions import NewVersion, new_versions, version_marks

__all__ = [
    "ANY_FRICTION",
    "BAD_FEEDBACK",
    "DRAWN_AS",
    "FEEDBACK",
    "FRICTION",
    "HANDOFF",
    "KNOWN_TOPICS",
    "LABELS",
    "LOW_SCORE",
    "MOST_VALUES",
    "SAFETY_BLOCK",
    "SCORE",
    "SCORES",
    "SESSION",
    "SLICES",
    "THRESHOLD",
    "TOOL_FAILURE",
    "TOPIC_GIVER",
    "USAGE",
    "Arrivals",
    "Breakdown",
    "Extent",
    "KnownTopic",
    "NewVersion",
    "RequestRow",
    "application_names",
    "applications",
    "as_stored",
    "bind",
    "breakdown",
    "conditions_sql",
    "count_requests",
    "extent",
    "feedback_by_type",
    "feedback_of",
    "feedback_on",
    "feedback_shown_on",
    "find_request",
    "given_feedback",
    "is_shown_fact",
    "keys_sql",
    "labels_of",
    "listed_lines",
    "listed_sheet",
    "match_of",
    "matching",
    "merges",
    "named_attributes",
    "new_versions",
    "not_understood",
    "of_samples",
    "opened_with_step",
    "organisations",
    "ranked_sessions",
    "redacted_phrase",
    "refused_records",
    "reported",
    "requests_by_key",
    "requests_named",
    "require_step",
    "selected",
    "session_turns",
    "set_topics",
    "shown_feedback",
    "shown_to",
    "steps_of",
    "stored_conditions",
    "tenant_sql",
    "topic_names",
    "topic_sql",
    "topics_called",
    "topics_of_samples",
    "turn_keys",
    "unpriced_models",
    "unreplayable",
    "version_marks",
    "without_personal_values",
]
