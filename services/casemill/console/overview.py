"""The first page: is anything wrong?"""

from fastapi import APIRouter, Request, Response

from casemill.console.reaching import reaching
from casemill.platform.stage import Context
from casemill.platform.web.auth import Viewer
from casemill.platform.web.pages import page
from casemill.platform.web.refused_tokens import refused_senders
from casemill.platform.web.scope import InView, View, scoped
from casemill.release.gate.public import newest_reports, soundness_of
from casemill.review.labeling.public import task_counts
from casemill.review.quality.public import quality
from casemill.traffic.assembly.public import count_requests, matching
from casemill.traffic.drift.public import (
    DRIFT_VIEW,
    alerts_in,
    all_series,
    at_a_glance,
    fast_watch,
    listed_receivers,
    quiet_since,
    sources,
)
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.quality import QualityQuery, SliceQuality

router = APIRouter(include_in_schema=False)


def _pass_rate(context: Context, view: View) -> SliceQuality | None:
    query = QualityQuery(since=view.since, until=view.until, by=("app",) if view.app else (), slices=1000)
    return next((row for row in quality(context, query) if row.value == view.app), None)


@router.get("/")
@scoped()
def overview(request: Request, caller: Viewer, view: InView) -> Response:
    """Those who may not see it are sent to the first page that they may."""
    context, store = caller.context, caller.context.store
    live = sources(context)
    # Once there is live traffic, that is what the page is about, whatever is imported beside it.
    origin = "live" if live else "import"
    known, listed = all_series(store), alerts_in(caller, view)
    series = next((each for each in known if each.origin == origin), None)
    alerts = [alert for alert in listed if alert.origin == origin]
    condition, parameters = matching(context, Selection(app=view.app, since=view.since, until=view.until))
    if not (requests := count_requests(store, condition, **parameters)) and not count_requests(store):
        return page(
            request,
            "console/welcome.html",
            reaching=reaching(request, caller),
            refused_senders=refused_senders(context),
        )
    return page(
        request,
        "console/overview.html",
        requests=requests,
        open_alerts=[alert for alert in alerts if alert.is_open],
        past_alerts=[alert for alert in alerts if not alert.is_open],
        series=series,
        imported=next((each for each in known if each.origin != origin), None),
        imported_alerts=[alert for alert in listed if alert.is_open and alert.origin != origin],
        sources=live,
        receivers=listed_receivers(context),
        refused_senders=refused_senders(context),
        quiet_since=quiet_since(context, live),
        drift=at_a_glance(context, series, alerts, view) if series else None,
        fast=fast if (fast := fast_watch(context)) and fast.series.startswith(origin) else None,
        quality=_pass_rate(context, view),
        tasks=task_counts(store, context.now()),
        report=(report := next(iter(newest_reports(store, limit=1)), None)),
        verdict=report and soundness_of(store, report).headline(report.verdict),
        **DRIFT_VIEW,
    )
