"""The page on which sheets are exported and uploaded."""

import secrets
from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BeforeValidator, Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from casemill.lib.errors import BadInput, NotFound, TooLarge
from casemill.platform.web.addresses import here
from casemill.platform.web.auth import Caller, Curator
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.refused_forms import Refusal, back_to_form
from casemill.platform.web.scope import InView, scoped
from casemill.platform.web.wording import problems_in, refusing
from casemill.review.labeling.sheets.choosing import chosen_tasks, count_labels, plan_of
from casemill.review.labeling.sheets.tables import UPLOAD_DAYS, UploadRow, ranges
from casemill.review.labeling.sheets.uploads import MAX_BYTES, import_upload, within_limit
from casemill.traffic.assembly.public import without_personal_values
from casemill_contracts.api.label_files import (
    MAX_SHEET_ROWS,
    ImportedRow,
    LabelOptions,
    OutOfOrder,
    TaskChoice,
)
from casemill_contracts.api.labels import Annotator

router = APIRouter(prefix="/labeling/sheets", include_in_schema=False)

_RECENT = 10


_OR_EMPTY = BeforeValidator(lambda typed: typed or None)


class TaskChoiceForm(TaskChoice):
    limit: Annotated[Annotated[int, Field(ge=1)] | None, _OR_EMPTY] = None
    annotator: Annotated[Annotator | None, _OR_EMPTY] = None


class _InMemory(MultiPartParser):
    spool_max_size = MAX_BYTES  # FastAPI's own forms put a file of over 1 MiB on the disk


@router.get("")
@scoped()
def sheets_page(
    request: Request, wanted: Annotated[TaskChoiceForm, Query()], view: InView, caller: Curator
) -> Response:
    context = caller.context
    if (safe := without_personal_values(context, wanted)) != wanted:
        typed = safe.query()
        return see_other(
            here(request, **{name: typed.get(name) for name in ("where", "search", "session", "user")})
        )
    recent = f"SELECT * EXCEPT row_statuses FROM label_uploads ORDER BY at DESC LIMIT {_RECENT}"
    return page(
        request,
        "labeling/sheets.html",
        selection=wanted,
        query=wanted.query() | view.query,
        plan=plan_of(context.store, chosen_tasks(caller, wanted)),
        labels=count_labels(caller, wanted),
        uploads=context.store.select(UploadRow, recent),
        days=context.settings.labeling.sheet_lasts.days,
        max_rows=MAX_SHEET_ROWS,
        max_mib=MAX_BYTES >> 20,
    )


@router.post("/uploads")
async def upload(request: Request, caller: Curator) -> Response:
    form = await _form(request)
    typed = {name: value for name, value in form.items() if isinstance(value, str) and value.strip()}
    try:
        if not isinstance(file := form.get("file"), UploadFile) or not file.filename:
            raise BadInput("Choose a file to upload.")
        with refusing():
            options = LabelOptions.model_validate(typed)
        upload_id = await run_in_threadpool(_take, caller, await file.read(), options)
    except (BadInput, TooLarge, RequestValidationError) as error:
        # The frame gives back only the fields that FastAPI has parsed.
        refusal = Refusal("POST", request.url.path, list(typed.items()), problems_in(error))
        if shown := await back_to_form(request, refusal, getattr(error, "status", 400)):
            return shown
        raise
    return see_other(f"/labeling/sheets/uploads/{upload_id}")


async def _form(request: Request) -> FormData:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise BadInput("Choose a file to upload.")
    try:
        return await _InMemory(request.headers, within_limit(request), max_files=1, max_fields=10).parse()
    except MultiPartException:
        raise BadInput("The upload was interrupted. Send it again.") from None


def _take(caller: Caller, content: bytes, options: LabelOptions) -> str:
    result = import_upload(caller, content, options)
    row = UploadRow.of(result, f"upl_{secrets.token_hex(8)}", caller.name, caller.context.now())
    caller.context.store.insert([row])
    return row.upload_id


@router.get("/uploads/{upload_id}")
def upload_page(request: Request, upload_id: str, caller: Curator) -> Response:
    found = caller.context.store.first(UploadRow, "upload_id = {id:String}", id=upload_id)
    if found is None:
        raise NotFound(f"There is no such upload. An upload's result is kept for {UPLOAD_DAYS} days.")
    by_status = defaultdict[str, list[ImportedRow]](list)
    by_reason = defaultdict[str, list[ImportedRow]](list)
    for row in found.row_statuses:
        (by_reason[row.reason] if row.status == "refused" else by_status[row.status]).append(row)
    return page(
        request,
        "labeling/upload.html",
        upload=found,
        taken=by_status,
        refused=paged(request, list(by_reason.items())),
        redacted=[row for row in found.row_statuses if row.redacted],
        advice=OutOfOrder(gaps=found.gaps, ahead=found.ahead).advice,
        ranges=ranges,
    )
