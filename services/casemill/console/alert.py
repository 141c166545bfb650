"""An alert's page: drift's evidence, beside the samples that were drawn for it."""

from fastapi import APIRouter, Request, Response

from casemill.platform.web.auth import Viewer
from casemill.platform.web.pages import page
from casemill.platform.web.paging import paged
from casemill.review.sampling.public import listed_draws
from casemill.traffic.drift.public import (
    DRIFT_VIEW,
    SIGNALS,
    alert_chart,
    alert_for,
    alert_named,
    before_and_after,
)
from casemill.traffic.redaction.public import openings
from casemill_contracts.api.access import Role
from casemill_contracts.api.sampling import DrawFilter

router = APIRouter(include_in_schema=False)


@router.get("/drift/alerts/{alert_id}")
def alert_page(request: Request, alert_id: str, caller: Viewer) -> Response:
    store = caller.context.store
    alert = alert_for(caller, alert_named(store, alert_id))
    draws = {draw.sample_id: draw for draw in listed_draws(caller.context, DrawFilter(source=alert_id))}
    shown = paged(request, sorted(draws.values(), key=lambda draw: draw.started_at), size=20)
    return page(
        request,
        "console/alert.html",
        alert=alert,
        signal=SIGNALS[alert.signal],
        chart=alert_chart(store, alert),
        levels=before_and_after(alert),
        draws=shown,
        openings=openings(caller, [draw.trace_key for draw in shown]),
        may_decide=caller.may(Role.CURATOR, Role.RELEASE),
        **DRIFT_VIEW,
    )
