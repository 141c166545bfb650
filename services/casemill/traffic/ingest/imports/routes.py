"""The API behind `casemill run`."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.platform.stage import Outcome
from casemill.platform.web.auth import Sender, tenant_aware
from casemill.traffic.ingest.body import Body
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.opening import opened, receipt_of
from casemill.traffic.ingest.rows import take_rows
from casemill.traffic.ingest.screening import screen
from casemill_contracts.api.ingest import ImportClosing, ImportOptions, IngestReceipt
from casemill_contracts.events.traffic import ImportClosed
from casemill_contracts.topics import RAW, REDACTED

router = APIRouter(prefix="/v1", tags=["traffic"])

_SETTLE_SECONDS = 20.0


@router.post("/imports/rows")
@tenant_aware
def import_rows(caller: Sender, body: Body, options: Annotated[ImportOptions, Query()]) -> IngestReceipt:
    """Take rows of a file: native requests, native feedback and OTLP/JSON exports, in any mix."""
    context, defaults = caller.context, Defaults(options.app, options.dates)
    batch, records = opened(context, "import", body.decompressed(), options.first)
    # On Kafka the file's earlier rows may still be on their way, and a conflict with them would be missed.
    context.pipeline.settle(_SETTLE_SECONDS, through=RAW)
    take_rows(batch, context, records, defaults)
    screen(batch, context, may_wait=True)
    context.pipeline.commit("ingest", batch.outcome)
    return receipt_of(batch)


@router.post("/imports/close")
@tenant_aware
def close_import(caller: Sender) -> ImportClosing:
    """Close the windows of imported traffic once all of it is assembled. Call again until `closed`."""
    pipeline = caller.context.pipeline
    if closed := pipeline.settle(_SETTLE_SECONDS, through=REDACTED):
        pipeline.commit("ingest.close", Outcome(events=[ImportClosed(closed_at=caller.context.now())]))
    return ImportClosing(closed=closed)
