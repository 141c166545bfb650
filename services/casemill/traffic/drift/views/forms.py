"""The console's forms for alerts and mutes."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import Field

from casemill.platform.web.auth import TextReader
from casemill.platform.web.pages import see_other
from casemill.traffic.drift import decisions
from casemill.traffic.drift.mutes import editing as mutes
from casemill_contracts.api.drift import AlertAction, AlertDecision, AlertMute, NewMute

router = APIRouter(prefix="/drift", include_in_schema=False)


class DecisionForm(AlertDecision):
    action: AlertAction


class AlertMuteForm(AlertMute):
    slice: Annotated[str, Field(max_length=500)] = ""
    """To mute every signal in one of its slices, rather than what it holds."""


@router.post("/alerts/{alert_id}")
def decide(alert_id: str, form: Annotated[DecisionForm, Form()], caller: TextReader) -> Response:
    return see_other(f"/drift/alerts/{decisions.decide(caller, alert_id, form.action, form).alert_id}")


@router.post("/alerts/{alert_id}/mute")
def mute_from_alert(alert_id: str, form: Annotated[AlertMuteForm, Form()], caller: TextReader) -> Response:
    alert = decisions.alert_named(caller.context.store, alert_id)
    if form.slice:
        mutes.mute(caller, NewMute(slices=(form.slice,), period=form.period, why=form.why))
    else:
        mutes.mute_alert(caller, alert_id, form)
    return see_other(f"/drift/alerts/{alert.alert_id}")


@router.post("/mutes")
def mute_from_list(form: Annotated[NewMute, Form()], caller: TextReader) -> Response:
    mutes.mute(caller, form)
    return see_other("/drift")


@router.post("/mutes/{mute_id}/end")
def end_from_page(
    mute_id: str, caller: TextReader, alert_id: Annotated[str, Form(pattern=r"^\w*$", max_length=100)] = ""
) -> Response:
    mutes.end_mute(caller, mute_id)
    return see_other(f"/drift/alerts/{alert_id}" if alert_id else "/drift")
