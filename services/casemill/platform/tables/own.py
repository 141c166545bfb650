"""The tables that belong to no service."""

from casemill.platform.db.installation import Fact
from casemill.platform.db.tombstones import Tombstone
from casemill.platform.tables.access import AuditRow, TokenRow
from casemill.platform.tables.data_quality import DataFault
from casemill.platform.tables.dead_letters import DeadLetterRow
from casemill.platform.tables.lineage import LineageRow
from casemill.platform.tables.outbox import Cursor, OutboxEntry
from casemill.platform.tables.refused_tokens import RefusedTokenRow
from casemill.platform.tables.unsent import UnsentEvent
from casemill.platform.tables.writers import WriterClaim

PLATFORM_TABLES = (
    AuditRow,
    Cursor,
    DataFault,
    DeadLetterRow,
    Fact,
    LineageRow,
    OutboxEntry,
    RefusedTokenRow,
    TokenRow,
    Tombstone,
    UnsentEvent,
    WriterClaim,
)
