"""The console's quality page."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from markupsafe import Markup

from casemill.platform.web.auth import Viewer
from casemill.platform.web.charts import Mark, Point, time_series
from casemill.platform.web.pages import page
from casemill.review.quality.rates import quality
from casemill.traffic.assembly.public import version_marks
from casemill_contracts.api.labeling import LabelSource
from casemill_contracts.api.quality import QualityQuery, SliceQuality

router = APIRouter(include_in_schema=False)

_PERIODS = {7: "7 days", 30: "30 days", 90: "90 days", 0: "All"}
_SLICES_SHOWN = 12


@router.get("/quality")
def quality_page(
    request: Request,
    caller: Viewer,
    days: Annotated[int, Query(ge=0, le=10_000)] = 30,
    source: LabelSource | None = None,
) -> Response:
    query = QualityQuery(days=days or None, source=source, slices=_SLICES_SHOWN)
    overall, *rows = quality(caller.context.store, query)
    slices = {by: found for by in query.by if (found := [row for row in rows if row.dimension == by])}
    windows = slices.pop("window", [])
    return page(
        request,
        "quality/quality.html",
        overall=overall,
        slices=slices,
        windows=windows,
        chart=_over_time(windows, version_marks(caller.context.store)),
        periods=_PERIODS,
        days=days,
        source=source,
        most=_SLICES_SHOWN,
    )


def _over_time(windows: Sequence[SliceQuality], marks: Sequence[Mark]) -> Markup:
    points = []
    for row in windows:
        at = datetime.fromisoformat(row.value or "")
        known = Point(at, row.estimate, row.low, row.high, "warn" if row.thin else "")
        points.append(Point(at, None) if row.estimate is None else known)
    label = "The pass rate of each window, with its 95% interval"
    return time_series(points, label=label, show="{:.0%}".format, marks=marks, height=220)
