"""The native API."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from casemill.platform.stage import Context
from casemill.platform.web.auth import Sender, tenant_aware
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.body import Body
from casemill.traffic.ingest.intake import take_feedback, take_requests
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.opening import opened, receipt_of
from casemill.traffic.ingest.screening import screen
from casemill_contracts.api.ingest import IngestReceipt

router = APIRouter(prefix="/v1", tags=["traffic"])


App = Annotated[str | None, Query(max_length=512, description="The application, for records that name none.")]


@router.post("/requests")
@tenant_aware
def post_requests(caller: Sender, response: Response, body: Body, app: App = None) -> IngestReceipt:
    """Take native request records: one object, a list, or JSON Lines. A 200 means that they are durable.

    The reply lists `rejected`, `conflicts` and `dropped` by position, from 1.
    It is a 400 or 409 if every record was rejected or in conflict.
    """
    batch, records = opened(caller.context, "live", body.decompressed())
    take_requests(batch, caller.context, records, Defaults(app))
    return _committed(caller.context, batch, response)


@router.post("/feedback")
@tenant_aware
def post_feedback(caller: Sender, response: Response, body: Body, app: App = None) -> IngestReceipt:
    """Take native feedback records, in the same forms and with the same reply as requests.

    Fields that are not known are left out, and the reply names them in `ignored_fields`.
    """
    batch, records = opened(caller.context, "live", body.decompressed())
    take_feedback(batch, records, Defaults(app))
    return _committed(caller.context, batch, response)


def _committed(context: Context, batch: Batch, response: Response) -> IngestReceipt:
    screen(batch, context, may_wait=True)
    context.pipeline.commit("ingest", batch.outcome)
    receipt = receipt_of(batch)
    if receipt.accepted or receipt.dropped or not (refused := receipt.rejected or receipt.conflicts):
        return receipt
    response.status_code = 400 if receipt.rejected else 409
    error = f"No record was taken. Record {refused[0].position}: {refused[0].reason}."
    return receipt.model_copy(update={"error": error})
