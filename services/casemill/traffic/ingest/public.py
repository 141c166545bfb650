"""What other services may use of ingest."""

from casemill.traffic.ingest.body import Body
from casemill.traffic.ingest.hooks import (
    ERASED_PEOPLE,
    FIRST_FRAGMENTS,
    FRAGMENT_IDS,
    HOLDERS,
    NAMING_OTHER_TENANTS,
    STORED_UNDATED,
    ErasedPerson,
)
from casemill.traffic.ingest.imports.ledger import not_undone, order_undo
from casemill.traffic.ingest.imports.reading import read_rows
from casemill.traffic.ingest.imports.tables import ImportRow, UndoRow, find_import, latest_undos
from casemill.traffic.ingest.keys import (
    SESSION_PREFIX,
    feedback_id,
    fragment_id,
    row_digest,
    text_key,
    trace_key,
)
from casemill.traffic.ingest.marks import feedback_mark, row_mark, text_mark, user_mark
from casemill.traffic.ingest.opening import receipt_of
from casemill.traffic.ingest.uptime import uptimes

__all__ = [
    "ERASED_PEOPLE",
    "FIRST_FRAGMENTS",
    "FRAGMENT_IDS",
    "HOLDERS",
    "NAMING_OTHER_TENANTS",
    "SESSION_PREFIX",
    "STORED_UNDATED",
    "Body",
    "ErasedPerson",
    "ImportRow",
    "UndoRow",
    "feedback_id",
    "feedback_mark",
    "find_import",
    "fragment_id",
    "latest_undos",
    "not_undone",
    "order_undo",
    "read_rows",
    "receipt_of",
    "row_digest",
    "row_mark",
    "text_key",
    "text_mark",
    "trace_key",
    "uptimes",
    "user_mark",
]
