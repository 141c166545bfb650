"""What other services may use of ingest."""

from casemill.traffic.ingest.hooks import (
    ERASED_PEOPLE,
    FIRST_FRAGMENTS,
    FRAGMENT_IDS,
    HOLDERS,
    NAMING_OTHER_TENANTS,
    STORED_UNDATED,
    ErasedPerson,
)
from casemill.traffic.ingest.keys import (
    SESSION_PREFIX,
    feedback_id,
    fragment_id,
    row_digest,
    text_key,
    trace_key,
)
from casemill.traffic.ingest.marks import feedback_mark, row_mark, text_mark, user_mark
from casemill.traffic.ingest.uptime import uptimes

__all__ = [
    "ERASED_PEOPLE",
    "FIRST_FRAGMENTS",
    "FRAGMENT_IDS",
    "HOLDERS",
    "NAMING_OTHER_TENANTS",
    "SESSION_PREFIX",
    "STORED_UNDATED",
    "ErasedPerson",
    "feedback_id",
    "feedback_mark",
    "fragment_id",
    "row_digest",
    "row_mark",
    "text_key",
    "text_mark",
    "trace_key",
    "uptimes",
    "user_mark",
]
