"""The API behind `casemill run`."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.platform.stage import Outcome
from casemill.platform.web.auth import Sender, tenant_aware
from casemill.traffic.ingest.body import Body
from casemill.traffic.ingest.imports import ledger
from casemill.traffic.ingest.imports.reading import read_rows
from casemill.traffic.ingest.opening import receipt_of
from casemill_contracts.api.ingest import (
    ImportClosing,
    ImportOptions,
    ImportReceipt,
    NewImport,
    OpenedImport,
    WhichImport,
)
from casemill_contracts.events.traffic import ImportClosed, TopicsWanted
from casemill_contracts.topics import RAW, REDACTED, TOPIC_ORDERS

router = APIRouter(prefix="/v1", tags=["traffic"])

_SETTLE_SECONDS = 20.0


@router.post("/imports")
@tenant_aware
def begin_import(caller: Sender, new: NewImport) -> OpenedImport:
    """Begin an import. Give its id with its rows and when closing it, and to undo it."""
    return OpenedImport(import_id=ledger.begin(caller, new).import_id)


@router.post("/imports/rows")
@tenant_aware
def import_rows(caller: Sender, body: Body, options: Annotated[ImportOptions, Query()]) -> ImportReceipt:
    """Take rows of a file: native requests, native feedback and OTLP/JSON exports, in any mix."""
    context = caller.context
    known = ledger.meant_by(caller, options.import_id)
    own = known[0] if known else ledger.begin(caller, NewImport(app=options.app), implied=True)
    ledger.wait_for_undos(context, own)
    # On Kafka the file's earlier rows may still be on their way, and a conflict with them would be missed.
    context.pipeline.settle(_SETTLE_SECONDS, through=RAW)
    batch, sent = read_rows(context, body.decompressed(), options)
    # First, so that nothing is ever stored that an undo would not find.
    batch.outcome.rows[:0] = list(ledger.items_of(own.import_id, batch, sent))
    context.pipeline.commit("ingest", batch.outcome)
    ledger.refuse_if_overtaken(caller, own)
    return ImportReceipt(**dict(receipt_of(batch)), import_id=own.import_id)


@router.post("/imports/close")
@tenant_aware
def close_import(caller: Sender, which: Annotated[WhichImport, Query()]) -> ImportClosing:
    """Close the windows of imported traffic once all of it is assembled. Call again until `closed`."""
    pipeline, own = caller.context.pipeline, ledger.meant_by(caller, which.import_id)
    # One wait, for as long as no more rows come.
    key = ledger.state_of(caller.context.store, own)
    if closed := pipeline.settle(_SETTLE_SECONDS, REDACTED, key and (key, REDACTED.name)):
        # First, so that drift and sampling see the import's topics.
        pipeline.commit("ingest.close", Outcome(events=[TopicsWanted()]))
        closed = pipeline.settle(_SETTLE_SECONDS, TOPIC_ORDERS, key and (key, TOPIC_ORDERS.name))
    if closed:
        outcome = Outcome(events=[ImportClosed(closed_at=caller.context.now())])
        outcome.marks += [row.model_copy(update={"closed": 1}) for row in own]
        pipeline.commit("ingest.close", outcome)
    return ImportClosing(closed=closed)
