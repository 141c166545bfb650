"""The first page: is anything wrong?"""

from fastapi import APIRouter, Request, Response

from casemill.platform.web.auth import Viewer
from casemill.platform.web.pages import page
from casemill.platform.web.refusals import refused_senders
from casemill.release.gate.public import newest_reports, soundness_of
from casemill.review.labeling.public import task_counts
from casemill.review.quality.public import quality
from casemill.traffic.assembly.public import count_requests
from casemill.traffic.drift.public import (
    DRIFT_VIEW,
    RECENT_WINDOWS,
    all_alerts,
    all_series,
    at_a_glance,
    quiet_since,
    recent_requests,
    sources,
)
from casemill_contracts.api.quality import QualityQuery

router = APIRouter(include_in_schema=False)

_LISTED_ALERTS = 50


@router.get("/")
def overview(request: Request, caller: Viewer) -> Response:
    """Those who may not see it are sent to the first page that they may."""
    context, store = caller.context, caller.context.store
    live = sources(context)
    # Once there is live traffic, that is what the page is about, whatever is imported beside it.
    origin = "live" if live else "import"
    known, listed = all_series(store), all_alerts(store, _LISTED_ALERTS)
    series = next((each for each in known if each.origin == origin), None)
    alerts = [alert for alert in listed if alert.origin == origin]
    recent = recent_requests(context, series) if series else 0
    # Counting all requests reads them all, so it is left for when no window has any.
    if not (requests := recent or count_requests(store)):
        address = str(request.base_url).rstrip("/")
        return page(
            request, "console/welcome.html", address=address, refused_senders=refused_senders(context)
        )
    return page(
        request,
        "console/overview.html",
        requests=requests,
        counted=f"in the last {RECENT_WINDOWS} windows" if recent else "in all",
        open_alerts=[alert for alert in alerts if alert.is_open],
        past_alerts=[alert for alert in alerts if not alert.is_open][:3],
        series=series,
        imported=next((each for each in known if each.origin != origin), None),
        imported_alerts=[alert for alert in listed if alert.is_open and alert.origin != origin],
        sources=live,
        refused_senders=refused_senders(context),
        quiet_since=quiet_since(context, live),
        drift=at_a_glance(context, series, alerts) if series else None,
        quality=next(iter(quality(store, QualityQuery(days=30, by=()))), None),
        tasks=task_counts(store, context.now()),
        report=(report := next(iter(newest_reports(store, limit=1)), None)),
        verdict=report and soundness_of(store, report).headline(report.verdict),
        **DRIFT_VIEW,
    )
