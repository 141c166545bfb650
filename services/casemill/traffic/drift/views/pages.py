"""The console's pages for drift."""

from typing import Any

from fastapi import APIRouter, Request, Response

from casemill.lib.errors import NotFound
from casemill.platform.web.auth import Viewer
from casemill.platform.web.pages import page
from casemill.platform.web.paging import paged
from casemill.platform.web.scope import InView, scoped
from casemill.traffic.assembly.public import version_marks
from casemill.traffic.drift import pins
from casemill.traffic.drift.live.sources import sources
from casemill.traffic.drift.mutes.editing import mutes_for
from casemill.traffic.drift.paging.status import listed_receivers
from casemill.traffic.drift.signals import SIGNALS, Cell
from casemill.traffic.drift.slices import value_of
from casemill.traffic.drift.tables.profiles import most_moved, readings, signal_cells
from casemill.traffic.drift.tables.series import all_series, latest_plan
from casemill.traffic.drift.views.heatmap import heat_map
from casemill.traffic.drift.views.in_view import alerts_in, windows_in
from casemill.traffic.drift.views.panels import (
    CHART_WINDOWS,
    DRIFT_VIEW,
    RECENT_WINDOWS,
    panels,
)
from casemill.traffic.drift.views.summary import fast_watch
from casemill_contracts.api.access import Role

router = APIRouter(prefix="/drift", include_in_schema=False)

_PANELS = 12


@router.get("")
@scoped()
def index(
    request: Request, view: InView, caller: Viewer, series: str | None = None, by: str | None = None
) -> Response:
    context, store = caller.context, caller.context.store
    known, alerts = all_series(store), alerts_in(caller, view)
    listed: dict[str, Any] = {
        **DRIFT_VIEW,
        "alerts": paged(request, alerts),
        "mutes": mutes_for(caller),
        "now": context.now(),
        "receivers": listed_receivers(context),
        "may_decide": caller.may(Role.CURATOR, Role.RELEASE),
    }
    live = sources(context)
    # An import's grid would pass for that of the live alerts above it.
    if not known or (live and series is None and all(each.origin != "live" for each in known)):
        width = context.settings.drift.window.total_seconds()
        return page(
            request,
            "drift/empty.html",
            plan=None if live else latest_plan(store),
            known=known,
            width=width,
            sources=live,
            fast=fast_watch(context),
            **listed,
        )
    shown = pins.series_named(store, series)
    start, end = windows_in(shown, view, RECENT_WINDOWS)
    recent, last = (most_moved(store, shown.series, first, end) for first in (start, end - shown.width))
    recent = [each for each in recent if not view.app or value_of("app", [each.slice]) in (None, view.app)]
    return page(
        request,
        "drift/index.html",
        series=shown,
        known=known,
        sources=live if shown.origin == "live" else [],
        pin=pins.pin_for(caller, shown.series),
        span=(start, end),
        heat=heat_map(shown.series, recent, last, alerts, by or None),
        by=by,
        **listed,
    )


@router.get("/signals/{name}")
@scoped()
def signal_page(
    request: Request,
    name: str,
    view: InView,
    caller: Viewer,
    series: str | None = None,
    category: str = "",
    slice: str = "",
) -> Response:
    store = caller.context.store
    if name not in SIGNALS:
        raise NotFound("There is no such signal. The drift page shows them all.")
    shown, signal = pins.series_named(store, series), SIGNALS[name]
    span = windows_in(shown, view, CHART_WINDOWS)
    if view.app and not slice and name != "topic":
        slice = f"app={view.app}"
    cells = signal_cells(store, shown.series, *span, name)
    if signal.kind == "mix" and not category:
        category = next((cell.category for cell in cells if cell.slice == slice), "")
    main = Cell(name, category, slice)
    slices = [cell for cell in cells if cell.category == category and cell != main]
    categories = [cell for cell in cells if cell.slice == slice and cell != main and name != "topic"]
    found = readings(store, shown.series, *span, [main, *slices[:_PANELS], *categories[:_PANELS]])
    alerts, marks = alerts_in(caller, view), version_marks(store, value_of("app", [slice]) or view.app)
    return page(
        request,
        "drift/signal.html",
        series=shown,
        signal=signal,
        cell=main,
        main=panels(shown.series, [main], found, alerts, marks, 260),
        by_slice=panels(shown.series, slices[:_PANELS], found, alerts, marks),
        more_slices=slices[_PANELS:],
        by_category=panels(shown.series, categories[:_PANELS], found, alerts, marks),
        alerts=paged(
            request, [each for each in alerts if each.signal == name and each.series == shown.series]
        ),
        span=span,
        **DRIFT_VIEW,
    )
