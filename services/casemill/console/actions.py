"""The API and the forms for acting on requests."""

from collections import Counter
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from casemill.console.acting import act, start_labeling
from casemill.platform.web.auth import Curator, TextReader, tenant_aware
from casemill.platform.web.pages import link, page, see_other
from casemill.review.labeling.public import labeling_form
from casemill.traffic.assembly.public import find_request, without_personal_values
from casemill_contracts.api.access import Role
from casemill_contracts.api.actions import MAX_AT_ONCE, WHY_NOT, Action, ActionOutcome, RequestAction
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.base import Arguments
from casemill_contracts.api.leases import Leak

router = APIRouter(tags=["traffic"])


class _Asked(Selection):
    action: Action


class _OnAll(_Asked):
    keys: str = Field("", max_length=MAX_AT_ONCE * 33, pattern=r"^(?:[0-9a-f]{32} ?)*$")
    """Those that the person was shown and agreed to, so that traffic that has come since is left alone."""
    kind: Leak = "other"


class _OnOne(Arguments):
    action: Action | Literal["label"]
    kind: Leak = "other"


class _Done(Selection):
    action: Action = "queue"
    done: int = Field(0, ge=0)
    already: int = Field(0, ge=0)
    left: int = Field(0, ge=0)
    others: int = Field(0, ge=0)


@router.post("/v1/request-actions")
@tenant_aware
def act_on_requests(wanted: RequestAction, caller: TextReader) -> ActionOutcome:
    """Queue up to 500 requests for labeling, flag them (a curator) or make cases (a curator of all tenants)."""
    return act(caller, wanted)


@router.post("/requests/actions", include_in_schema=False)
@tenant_aware
def act_on_all(form: Annotated[_OnAll, Form()], caller: TextReader) -> Response:
    """Without `keys` it only leads to the page that asks."""
    selection = Selection.model_validate(form.query())
    if form.keys:
        outcome = act(caller, RequestAction(action=form.action, trace_keys=form.keys.split(), kind=form.kind))
        counts = Counter("left" if each.result in WHY_NOT else each.result for each in outcome.requests)
        counts += Counter(others=outcome.others)
        return see_other(link("/requests/actions/done", action=form.action, **counts, **selection.query()))
    # Too many are refused here, beside the button.
    act(caller, RequestAction(action=form.action, selection=selection, dry_run=True))
    safe = without_personal_values(caller.context, selection)
    return see_other(link("/requests/actions", action=form.action, **safe.query()))


@router.get("/requests/actions", include_in_schema=False)
@tenant_aware
def confirm_action(request: Request, asked: Annotated[_Asked, Query()], caller: TextReader) -> Response:
    selection = Selection.model_validate(asked.query())
    outcome = act(caller, RequestAction(action=asked.action, selection=selection, dry_run=True))
    return page(
        request,
        "console/confirm_action.html",
        action=asked.action,
        selection=selection,
        outcome=outcome,
        counts=Counter(each.result for each in outcome.requests),
        keys=" ".join(each.trace_key for each in outcome.requests),
        why_not=WHY_NOT,
        leaks=get_args(Leak),
    )


@router.get("/requests/actions/done", include_in_schema=False)
@tenant_aware
def action_done(request: Request, told: Annotated[_Done, Query()], caller: TextReader) -> Response:
    return page(request, "console/action_done.html", told=told)


@router.post("/requests/{trace_key}/actions", include_in_schema=False)
@tenant_aware
def act_on_one(trace_key: str, form: Annotated[_OnOne, Form()], caller: TextReader) -> Response:
    row = find_request(caller, trace_key)
    own = f"/requests/{row.trace_key}"
    if form.action == "label":
        caller.require(Role.CURATOR)
        return see_other(f"{own}/label" if start_labeling(caller, row) else link(own, did="label"))
    [acted] = act(
        caller, RequestAction(action=form.action, trace_keys=[row.trace_key], kind=form.kind)
    ).requests
    return see_other(link(own, did=acted.result if acted.result in WHY_NOT else form.action))


@router.get("/requests/{trace_key}/label", include_in_schema=False)
@tenant_aware
def label_page(request: Request, trace_key: str, caller: Curator) -> Response:
    row = find_request(caller, trace_key)
    if form := labeling_form(caller, row.sample_id):
        return page(request, "console/label_request.html", row=row, **form)
    return see_other(f"/requests/{row.trace_key}")
