"""The console's quality page."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from markupsafe import Markup

from casemill.platform.web.auth import Viewer
from casemill.platform.web.charts import Mark, Point, time_series
from casemill.platform.web.pages import link, page, see_other
from casemill.platform.web.scope import InView, scoped
from casemill.review.labeling.public import versions_used
from casemill.review.quality.rates import quality
from casemill.traffic.assembly.public import version_marks
from casemill_contracts.api.labels import LabelSource
from casemill_contracts.api.quality import QualityBy, QualityQuery, SliceQuality

router = APIRouter(include_in_schema=False)

_SLICES_SHOWN, _MOST_SLICES = 12, 1000


@router.get("/quality")
@scoped(app=False)
def quality_page(
    request: Request,
    caller: Viewer,
    view: InView,
    by: QualityBy | None = None,
    source: LabelSource | None = None,
    guideline_version: Annotated[str | None, Query(max_length=100)] = None,
) -> Response:
    """`by` opens all the slices of one dimension."""
    labels = {"source": source, "guideline_version": guideline_version}
    if by == "code":
        return see_other(link("/failures", **view.query, **labels))
    query = QualityQuery(since=view.since, until=view.until, slices=_SLICES_SHOWN, **labels)
    if by:
        query = query.model_copy(update={"by": (by, "window"), "slices": _MOST_SLICES})
    overall, *rows = quality(caller.context, query)
    slices = {by: found for by in query.by if (found := [row for row in rows if row.dimension == by])}
    windows = slices.pop("window", [])
    return page(
        request,
        "quality/quality.html",
        overall=overall,
        slices=slices,
        windows=windows,
        chart=_over_time(windows, version_marks(caller.context.store)),
        by=by,
        query=query,
        versions=versions_used(caller.context.store),
        most=query.slices,
    )


def _over_time(windows: Sequence[SliceQuality], marks: Sequence[Mark]) -> Markup:
    points = []
    for row in windows:
        at = datetime.fromisoformat(row.value or "")
        known = Point(at, row.estimate, row.low, row.high, "warn" if row.thin else "")
        points.append(Point(at, None) if row.estimate is None else known)
    label = "The pass rate of each period, with its 95% interval"
    return time_series(points, label=label, show="{:.0%}".format, marks=marks, height=220)
