"""An alert's page: drift's evidence, beside the requests that show it."""

from fastapi import APIRouter, Request, Response

from casemill.lib.ids import content_hash
from casemill.platform.web.auth import Viewer
from casemill.platform.web.pages import page
from casemill.review.sampling.public import listed_draws
from casemill.traffic.drift.public import (
    DRIFT_VIEW,
    EXAMPLES_SHOWN,
    SIGNALS,
    alert_chart,
    alert_for,
    alert_text,
    before_and_after,
    deliveries,
    examples_for,
    minute_chart,
    mutes_for,
    scopes_of,
)
from casemill_contracts.api.access import Role
from casemill_contracts.api.sampling import DrawFilter

router = APIRouter(include_in_schema=False)


@router.get("/drift/alerts/{alert_id}")
def alert_page(request: Request, alert_id: str, caller: Viewer) -> Response:
    context, alert = caller.context, alert_for(caller, alert_id)
    # Each reading of text is audited, so a page that refreshes itself keeps its examples while they are right.
    sessions = alert.affected and min(alert.affected.sessions or alert.affected.requests, EXAMPLES_SHOWN)
    edition = content_hash([alert.headline, sessions])[:16]
    kept = request.headers.get("x-refresh") == edition
    mutes = mutes_for(caller, ended=True) if alert.mute_ids else []
    return page(
        request,
        "console/alert.html",
        alert=alert,
        signal=SIGNALS[alert.signal],
        minutes=minute_chart(context, alert),
        chart=alert_chart(context.store, alert),
        levels=before_and_after(alert),
        edition=edition,
        deliveries=deliveries(context.store, alert.alert_id),
        examples=None if kept else examples_for(caller, alert),
        drawn=len({draw.sample_id for draw in listed_draws(context, DrawFilter(source=alert.alert_id))}),
        mutes=[each for each in mutes if each.mute_id in alert.mute_ids],
        hashed=alert_text.hashed_text(alert),
        scopes=scopes_of(alert),
        now=context.now(),
        may_decide=caller.may(Role.CURATOR, Role.RELEASE),
        **DRIFT_VIEW,
    )
