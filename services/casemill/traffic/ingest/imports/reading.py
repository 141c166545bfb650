"""Reading a body of rows, which an import and its dry run do alike."""

from casemill.platform.stage import Context
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.opening import opened
from casemill.traffic.ingest.rows import take_rows
from casemill.traffic.ingest.screening import screen
from casemill_contracts.api.ingest import ImportOptions
from casemill_contracts.base import Event


def read_rows(context: Context, body: bytes, options: ImportOptions) -> tuple[Batch, list[Event]]:
    """The batch, and its events before screening left out what is erased or stored. Nothing is written."""
    batch, records = opened(context, "import", body, options.first)
    take_rows(batch, context, records, Defaults(options.app, options.dates))
    sent = list(batch.outcome.events)
    screen(batch, context, may_wait=True)
    return batch, sent
