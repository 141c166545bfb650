"""The native API, and the one behind `casemill run`."""

import codecs
import io
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from casemill.lib.bodies.columns import kind_of
from casemill.lib.errors import BadInput, TooLarge
from casemill.lib.files.json_text import parse_json
from casemill.platform.step import Context, Outcome
from casemill.platform.web.auth import Sender, tenant_aware
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.body import Body
from casemill.traffic.ingest.intake import Numbered, take_feedback, take_requests
from casemill.traffic.ingest.limits import IN_A_LIST, MAX_RECORDS, TOO_MANY, check_json
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.otlp.export import kept_attributes, take_export
from casemill.traffic.ingest.otlp.from_json import json_records
from casemill.traffic.ingest.screening import screen
from casemill_contracts.api.ingest import ImportClosing, ImportOptions, IngestReceipt
from casemill_contracts.base import Origin
from casemill_contracts.events.traffic import ImportClosed
from casemill_contracts.topics import RAW, REDACTED

router = APIRouter(prefix="/v1", tags=["traffic"])

_SETTLE_SECONDS = 20.0

App = Annotated[str | None, Query(max_length=512, description="The application, for records that name none.")]


@router.post("/requests")
@tenant_aware
def post_requests(caller: Sender, response: Response, body: Body, app: App = None) -> IngestReceipt:
    """Take native request records: one object, a list, or JSON Lines. A 200 means that they are durable.

    The reply lists `rejected`, `conflicts` and `dropped` by position, from 1.
    It is a 400 or 409 if every record was rejected or in conflict.
    """
    batch, records = _opened(caller.context, "live", body.decompressed())
    take_requests(batch, caller.context, records, Defaults(app))
    return _committed(caller.context, batch, response)


@router.post("/feedback")
@tenant_aware
def post_feedback(caller: Sender, response: Response, body: Body, app: App = None) -> IngestReceipt:
    """Take native feedback records, in the same forms and with the same reply as requests."""
    batch, records = _opened(caller.context, "live", body.decompressed())
    take_feedback(batch, records, Defaults(app))
    return _committed(caller.context, batch, response)


@router.post("/imports/rows")
@tenant_aware
def import_rows(caller: Sender, body: Body, options: Annotated[ImportOptions, Query()]) -> IngestReceipt:
    """Take rows of a file: native requests, native feedback and OTLP/JSON exports, in any mix."""
    context, defaults = caller.context, Defaults(options.app, options.dates)
    batch, records = _opened(context, "import", body.decompressed(), options.first)
    kinds: dict[str, list[Numbered]] = {"request": [], "feedback": [], "otlp": []}
    for record in records:
        kinds[kind_of(record.fields)].append(record)
    # On Kafka the file's earlier rows may still be on their way, and a conflict with them would be missed.
    context.pipeline.settle(_SETTLE_SECONDS, through=RAW)
    take_requests(batch, context, kinds["request"], defaults)
    take_feedback(batch, kinds["feedback"], defaults)
    for position, export in kinds["otlp"]:
        take_export(
            batch, json_records(export), kept_attributes(context.settings), position=position, app=options.app
        )
    screen(batch, context, may_wait=True)
    context.pipeline.commit("ingest", batch.outcome)
    return _receipt(batch)


@router.post("/imports/close")
@tenant_aware
def close_import(caller: Sender) -> ImportClosing:
    """Close the windows of imported traffic once all of it is assembled. Call again until `closed`."""
    pipeline = caller.context.pipeline
    if closed := pipeline.settle(_SETTLE_SECONDS, through=REDACTED):
        pipeline.commit("ingest.close", Outcome(events=[ImportClosed(closed_at=caller.context.now())]))
    return ImportClosing(closed=closed)


def _opened(context: Context, origin: Origin, body: bytes, first: int = 1) -> tuple[Batch, list[Numbered]]:
    batch, records = Batch(context.key, origin, context.now(), context.tenants), []
    for position, item in enumerate(_items(body.removeprefix(codecs.BOM_UTF8)), first):
        if isinstance(item, dict):
            records.append(Numbered(position, item))
        else:
            reason = str(item) if isinstance(item, ValueError) else "not a JSON object"
            batch.reject(position, reason, "invalid_json", f"{position} {len(body)} {body[:200]!r}")
    return batch, records


def _items(body: bytes) -> list[Any]:
    """A line that cannot be parsed is given as its error."""
    check_json(body, IN_A_LIST)
    whole = _parsed(body)
    items: list[Any] = whole if isinstance(whole, list) else [whole]
    if as_lines := isinstance(whole, ValueError):
        items = list(islice(filter(bytes.strip, io.BytesIO(body)), MAX_RECORDS + 1))
    if len(items) > MAX_RECORDS:
        raise TooLarge(TOO_MANY)
    items = list(map(_parsed, items)) if as_lines else items
    if as_lines and not any(isinstance(item, dict) for item in items):
        raise BadInput(f"The body is {whole}. Send one JSON object, a list of them, or JSON Lines.")
    return items


def _parsed(text: bytes) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        return error


def _receipt(batch: Batch) -> IngestReceipt:
    return IngestReceipt(
        accepted=batch.accepted,
        repeated=batch.repeated,
        rejected=sorted(batch.rejected, key=lambda each: (each.position, each.reason)),
        conflicts=batch.conflicts,
        dropped=sorted(batch.dropped, key=lambda each: each.position),
    )


def _committed(context: Context, batch: Batch, response: Response) -> IngestReceipt:
    screen(batch, context, may_wait=True)
    context.pipeline.commit("ingest", batch.outcome)
    receipt = _receipt(batch)
    if receipt.accepted or receipt.dropped or not (refused := receipt.rejected or receipt.conflicts):
        return receipt
    response.status_code = 400 if receipt.rejected else 409
    error = f"No record was taken. Record {refused[0].position}: {refused[0].reason}."
    return receipt.model_copy(update={"error": error})
