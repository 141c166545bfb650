"""The native API, and the one behind `casemill run`."""

import codecs
import io
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import JSONResponse

from casemill.lib.bodies.columns import kind_of
from casemill.lib.errors import BadInput, TooLarge
from casemill.lib.files.json_text import parse_json
from casemill.lib.files.values import DateOrder
from casemill.platform.step import Context, Outcome
from casemill.platform.web.auth import Sender, tenant_aware
from casemill.traffic.ingest.batch import MAX_RECORDS, TOO_MANY, Batch
from casemill.traffic.ingest.body import Body, decompressed
from casemill.traffic.ingest.intake import Numbered, take_feedback, take_requests
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.otlp.export import kept_attributes, take_export
from casemill.traffic.ingest.otlp.from_json import json_records
from casemill.traffic.ingest.tenants import refuse_foreign_traces
from casemill_contracts.base import Origin
from casemill_contracts.events.traffic import ImportClosed
from casemill_contracts.topics import RAW, REDACTED

router = APIRouter(prefix="/v1", tags=["traffic"])

_SETTLE_SECONDS = 20.0

App = Annotated[str | None, Query(max_length=512, description="The application, for records that name none.")]


@router.post("/requests")
@tenant_aware
def post_requests(caller: Sender, request: Request, body: Body, app: App = None) -> JSONResponse:
    """Take native request records: one object, a list, or JSON Lines. A 200 means that they are durable.

    The reply lists `rejected` and `conflicts` by position, from 1. It is a 400 or 409 if nothing was taken.
    """
    batch, records = _opened(caller.context, "live", decompressed(body, request))
    take_requests(batch, caller.context, records, Defaults(app))
    return _committed(caller.context, batch)


@router.post("/feedback")
@tenant_aware
def post_feedback(caller: Sender, request: Request, body: Body, app: App = None) -> JSONResponse:
    """Take native feedback records, in the same forms and with the same reply as requests."""
    batch, records = _opened(caller.context, "live", decompressed(body, request))
    take_feedback(batch, records, Defaults(app))
    return _committed(caller.context, batch)


@router.post("/imports/rows")
@tenant_aware
def import_rows(
    caller: Sender,
    request: Request,
    body: Body,
    app: App = None,
    dates: DateOrder | None = None,
    first: Annotated[int, Query(ge=1, description="The first row's position in its file.")] = 1,
) -> dict[str, Any]:
    """Take rows of a file: native requests, native feedback and OTLP/JSON exports, in any mix."""
    context, defaults = caller.context, Defaults(app, dates)
    batch, records = _opened(context, "import", decompressed(body, request), first)
    kinds: dict[str, list[Numbered]] = {"request": [], "feedback": [], "otlp": []}
    for record in records:
        kinds[kind_of(record.fields)].append(record)
    # On Kafka the file's earlier rows may still be on their way, and a conflict with them would be missed.
    context.pipeline.settle(_SETTLE_SECONDS, through=RAW)
    take_requests(batch, context, kinds["request"], defaults)
    take_feedback(batch, kinds["feedback"], defaults)
    for position, export in kinds["otlp"]:
        take_export(
            batch, json_records(export), kept_attributes(context.settings), position=position, app=app
        )
    refuse_foreign_traces(batch, context)
    context.pipeline.commit("ingest", batch.outcome)
    return _receipt(batch)


@router.post("/imports/close")
@tenant_aware
def close_import(caller: Sender) -> dict[str, bool]:
    """Close the windows of imported traffic once all of it is assembled. Call again until `closed`."""
    pipeline = caller.context.pipeline
    if closed := pipeline.settle(_SETTLE_SECONDS, through=REDACTED):
        pipeline.commit("ingest.close", Outcome(events=[ImportClosed(closed_at=caller.context.now())]))
    return {"closed": closed}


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


def _receipt(batch: Batch) -> dict[str, Any]:
    return {
        "accepted": batch.accepted,
        "repeated": batch.repeated,
        "rejected": [each._asdict() for each in sorted(batch.rejected)],
        "conflicts": [each._asdict() for each in batch.conflicts],
    }


def _committed(context: Context, batch: Batch) -> JSONResponse:
    context.pipeline.commit("ingest", batch.outcome)
    if batch.accepted or not (refused := sorted(batch.rejected) or batch.conflicts):
        return JSONResponse(_receipt(batch))
    error = f"No record was taken. Record {refused[0].position}: {refused[0].reason}."
    return JSONResponse({"error": error} | _receipt(batch), 400 if batch.rejected else 409)
