"""What other services may use of ingest."""

from casemill.traffic.ingest.hooks import FIRST_FRAGMENTS, NAMING_OTHER_TENANTS
from casemill.traffic.ingest.keys import fragment_id, trace_key
from casemill.traffic.ingest.uptime import uptimes

__all__ = ["FIRST_FRAGMENTS", "NAMING_OTHER_TENANTS", "fragment_id", "trace_key", "uptimes"]
