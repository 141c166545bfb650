"""The console's forms for a case's checks and stubs.

Each posts to the version that it shows. A refused form is filled in again only on that version's page, so
what was typed over an older one cannot land on rows that have moved.
"""

import json
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from casemill.lib.errors import BadInput
from casemill.lib.graders.calls import is_write
from casemill.lib.graders.rules import is_expected
from casemill.lib.graders.wording import describe
from casemill.platform.web.addresses import came_from
from casemill.platform.web.auth import Caller, TextReader
from casemill.platform.web.pages import page, see_other
from casemill.review.curation import check_form, deciding
from casemill.review.curation.checks import tool_names
from casemill.review.curation.routes.cases import set_checks
from casemill.review.curation.tables.cases import CaseRow
from casemill_contracts.api.cases import CaseChecks
from casemill_contracts.chat import FunctionCall
from casemill_contracts.checks import Ending, ToolCallCheck
from casemill_contracts.outputs import Output

router = APIRouter(prefix="/cases/{case_id}", include_in_schema=False)


class _Rows(BaseModel, extra="allow"):
    __pydantic_extra__: dict[Annotated[str, Field(pattern=f"^{check_form.ROW_FIELD}$")], Any]
    outcomes: list[Ending] = []
    wanted: bool = False
    """The case is also to require the call that the stub answers."""


@router.get("/edit")
def edit_page(request: Request, case_id: str, caller: TextReader) -> Response:
    case = deciding.find(caller.context.store, case_id).case
    caller.audit("case.read", [case_id])
    return page(
        request,
        "curation/edit.html",
        case=case,
        kinds=check_form.KINDS,
        checks=[
            (check_form.check_fields(check, required), describe(check, True))
            for check, required in check_form.checks_of(case)
        ],
        stubs=[check_form.stub_fields(stub) for stub in case.stubs],
        tools=sorted(tool_names(case)),
    )


@router.post("/versions/{version}/checks")
def save_checks(case_id: str, version: int, form: Annotated[_Rows, Form()], caller: TextReader) -> Response:
    case = deciding.find(caller.context.store, case_id, version).case
    return _saved(case, check_form.edited(case, form.model_extra or {}, form.outcomes), caller)


@router.post("/versions/{version}/stubs")
def add_stub(
    request: Request, case_id: str, version: int, form: Annotated[_Rows, Form()], caller: TextReader
) -> Response:
    case = deciding.find(caller.context.store, case_id, version).case
    fields = dict(check_form.rows(form.model_extra or {}, "stub")).get(0, {})
    stub, checks = check_form.read_stub("The stub", fields), check_form.unchanged(case)
    call = FunctionCall(name=stub.name, arguments=json.dumps(stub.arguments))
    answered = stub.read or form.wanted or not is_write(stub.name)
    if not (answered or is_expected(call, case.expectation, Output.recorded(case.conversation).calls)):
        raise BadInput(
            "Say whether the case requires this call, or the tool only reads. Otherwise the stub is never used."
        )
    required = [*checks.required, *[ToolCallCheck(name=stub.name, arguments=stub.arguments)] * form.wanted]
    changes = {
        "stubs": (*(each for each in case.stubs if each != stub), stub),
        "required": tuple(each for at, each in enumerate(required) if each not in required[:at]),
    }
    saved = _saved(case, checks.model_copy(update=changes), caller)
    # A try's page holds the edited prompt, and is where the stub is tried next.
    back = came_from(request) or ""
    return see_other(back) if back.partition("?")[0].endswith("/try") else saved


def _saved(case: CaseRow, checks: CaseChecks, caller: Caller) -> Response:
    changed = set_checks(case.case_id, checks, caller).case_version != case.case_version
    return see_other(f"/cases/{quote(case.case_id)}" + "?saved=true" * changed)
