"""The Traffic page: what is coming in, and what to fix at the sender."""

from datetime import timedelta

from fastapi import APIRouter, Request, Response

from casemill.console.advice import REFUSALS, advice_for, advice_on_unread
from casemill.console.reaching import reaching
from casemill.lib.prices import Prices
from casemill.platform.db.table import TEXT_FREE_DAYS
from casemill.platform.web.auth import Viewer, tenant_aware
from casemill.platform.web.pages import page
from casemill.platform.web.refused_tokens import refused_senders
from casemill.platform.web.scope import ALL_TIME, InView, scoped
from casemill.traffic.assembly.public import (
    Arrivals,
    applications,
    feedback_by_type,
    not_understood,
    refused_records,
    unpriced_models,
    unreplayable,
)

router = APIRouter(include_in_schema=False)


@router.get("/traffic")
@tenant_aware
@scoped(since="7d")
def traffic_page(request: Request, caller: Viewer, view: InView) -> Response:
    context, store = caller.context, caller.context.store
    arrivals = Arrivals(view.since, view.until, view.app)
    prices = Prices(context.settings.prices)
    found = applications(store, arrivals)
    # This page counts by arrival, and the list by when requests began, which for a file is long before.
    first = min((row["first_began"] for row in found), default=None)
    last = max((row["last_began"] for row in found), default=None)
    began = {"since": first or ALL_TIME, "until": view.until and last and last + timedelta(seconds=1)}
    period = context.now() - view.since if view.since else timedelta(days=TEXT_FREE_DAYS)
    return page(
        request,
        "console/traffic.html",
        applications=found,
        began=began,
        unreplayable=[
            row | {"advice": advice_for(row["reason"], row["dialect"], row["origin"])}
            for row in unreplayable(store, arrivals)
        ],
        unread=[row | {"advice": advice_on_unread(row["cause"])} for row in not_understood(store, arrivals)],
        unpriced=[row for row in unpriced_models(store, arrivals) if not prices.own(row["model"])],
        feedback=feedback_by_type(store, arrivals),
        refused=refused_records(store, arrivals),
        refused_senders=[each for each in refused_senders(context, period) if view.holds(each.last_seen)],
        meanings=REFUSALS,
        reaching=reaching(request, caller),
    )
