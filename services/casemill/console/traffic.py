"""The Traffic page: what is coming in, and what to fix at the sender."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from casemill.console.advice import REFUSALS, advice_for, advice_on_unread
from casemill.lib.prices import Prices
from casemill.platform.db.table import TEXT_FREE_DAYS
from casemill.platform.web.auth import Viewer, tenant_aware
from casemill.platform.web.pages import page
from casemill.platform.web.refusals import refused_senders
from casemill.traffic.assembly.public import (
    applications,
    feedback_by_type,
    not_understood,
    refused_records,
    unpriced_models,
    unreplayable,
)

router = APIRouter(include_in_schema=False)

_MAX_ROWS = 200
_MAX_MODELS = 5


@router.get("/traffic")
@tenant_aware
def traffic_page(
    request: Request, caller: Viewer, days: Annotated[int, Query(ge=1, le=TEXT_FREE_DAYS)] = 7
) -> Response:
    context = caller.context
    store, since = context.store, context.now() - timedelta(days=days)
    prices = Prices(context.settings.prices)
    return page(
        request,
        "console/traffic.html",
        days=days,
        applications=applications(store, since, _MAX_ROWS),
        unreplayable=[
            row | {"advice": advice_for(row["reason"], row["dialect"])}
            for row in unreplayable(store, since, _MAX_ROWS)
        ],
        unread=[
            row | {"advice": advice_on_unread(row["cause"])}
            for row in not_understood(store, since, _MAX_ROWS)
        ],
        unpriced=[row for row in unpriced_models(store, since, _MAX_ROWS) if not prices.own(row["model"])][
            :_MAX_MODELS
        ],
        feedback=feedback_by_type(store, since, _MAX_ROWS),
        refused=refused_records(store, since),
        refused_senders=refused_senders(context, timedelta(days=days)),
        meanings=REFUSALS,
        endpoint=(context.settings.server.public_url or str(request.base_url)).rstrip("/"),
    )
