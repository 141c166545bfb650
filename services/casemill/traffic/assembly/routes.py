"""The API for requests' text-free facts."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.lib.files.spellings import COMPACT, CSV, FLAT, SPACED
from casemill.platform.web.auth import Sender, TextReader, Viewer, tenant_aware
from casemill.platform.web.responses import CsvSheet, JsonLines
from casemill.traffic.assembly.listing import listed_lines, listed_sheet
from casemill.traffic.assembly.showing import request_text, shown_request
from casemill.traffic.assembly.totals import imported_totals
from casemill_contracts.api.assembly import ImportTotals, ListedRequest, RequestListing, ShownRequest
from casemill_contracts.api.texts import RequestText

router = APIRouter(prefix="/v1", tags=["traffic"])


@router.get("/requests", response_model=None)
@tenant_aware
def list_requests(
    wanted: Annotated[RequestListing, Query()], caller: Viewer
) -> JsonLines[ListedRequest] | CsvSheet:
    """Requests with their latest feedback of each type, newest first unless sorted. No text is among the fields."""
    if wanted.format == "csv":
        return listed_sheet(caller, wanted, CSV)
    spelling = {"jsonl": COMPACT, "spaced": SPACED, "flat": FLAT}[wanted.format]
    return JsonLines[ListedRequest](written=listed_lines(caller, wanted, spelling))


@router.post("/requests/search", response_model=None)
@tenant_aware
def search_requests(wanted: RequestListing, caller: Viewer) -> JsonLines[ListedRequest] | CsvSheet:
    """The same list, asked for in the body. That keeps a phrase or a user's id out of a proxy's log."""
    return list_requests(wanted, caller)


@router.get("/requests/{request_id:path}")
@tenant_aware
def show_request(request_id: str, caller: Viewer, app: str | None = None) -> ShownRequest:
    """A request's facts and its steps, by its own id or that of its trace, a span or a response. No text."""
    return shown_request(caller, request_id, app)


@router.get("/texts/{request_id:path}")
@tenant_aware
def read_request(
    request_id: str, caller: TextReader, app: str | None = None, step: int | None = None
) -> RequestText:
    """Any request's text and comments after the deep pass, or one step's by its position. It makes no sample."""
    return request_text(caller, request_id, app, step)


@router.get("/imports")
@tenant_aware
def imported(caller: Sender) -> ImportTotals:
    """How much has been imported so far."""
    return imported_totals(caller.context.store)
