"""Comparing slices of a selection, and what is different about one."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from markupsafe import Markup
from pydantic import Field

from casemill.console.addresses import without_personal_query
from casemill.lib.formatting.measures import FORMATS, interval
from casemill.platform.web.auth import Caller, Viewer, tenant_aware
from casemill.platform.web.charts import HUES, IntervalRow, Line, Mark, Point, interval_plot, time_lines
from casemill.platform.web.pages import link, page
from casemill.platform.web.scope import ALL_TIME, InView, scoped
from casemill.review.compare.public import TimeBucket, Timeline, differences, in_slices, summed_up, timeline
from casemill.traffic.assembly.public import named_attributes, new_versions, topic_names
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.summary import MAX_SLICES, SUMMARY_BY, MeasureName, SliceSummary, SummaryQuery
from casemill_contracts.dimensions import TOPIC

router = APIRouter(prefix="/compare", include_in_schema=False)

_SLICES = 12
_PERIODS = {"before": "hue0", "after": "hue1"}
_HAVING: dict[MeasureName, str] = {
    "p50_latency_ms": "latency_ms=*",
    "p95_latency_ms": "latency_ms=*",
    "mean_input_tokens": "input_tokens=*",
    "mean_output_tokens": "output_tokens=*",
    "mean_cost_usd": "cost_usd=*",
}
"""The condition for the requests that a measure rests on."""


class Comparing(SummaryQuery):
    limit: int = Field(_SLICES, ge=1, le=MAX_SLICES)


class Shown(NamedTuple):
    name: str
    tone: str
    row: SliceSummary


@router.get("")
@tenant_aware
@scoped(since="7d")
def compare_page(
    request: Request, query: Annotated[Comparing, Query()], view: InView, caller: Viewer
) -> Response:
    if moved := without_personal_query(request, caller.context, query):
        return moved
    if not (query.by or query.at):
        query = query.model_copy(update={"by": "model"})
    with ThreadPoolExecutor(1) as pool:
        finding = pool.submit(new_versions, caller.context.store, query.app)
        sliced = in_slices(caller, query)
        over_time = pool.submit(timeline, sliced, HUES) if sliced.slices else None
        versions = finding.result()
        summary = summed_up(caller, sliced, versions)
    marks = [each.mark for each in versions]
    tones = _PERIODS if query.at else _tones([row.value for row in summary.slices[:HUES]])
    names = topic_names(caller.context) if query.by == TOPIC else {}
    slices = [
        Shown(names.get(row.value, row.value) or "(none)", tones.get(row.value, "neutral"), row)
        for row in summary.slices
    ]
    selected = query.query() | view.query

    def around(at: datetime) -> str:
        """A range that lies on one side of the moment is widened to as much on the other."""
        since, until = query.since, query.until
        if since and since >= at:
            return link(
                "/compare", at=at, **selected | {"since": at - ((until or caller.context.now()) - at)}
            )
        if until and until <= at:
            return link("/compare", at=at, **selected | {"until": since and at + (at - since)})
        return link("/compare", at=at, **selected)

    return page(
        request,
        "console/compare.html",
        query=query,
        selected=selected,
        around=around,
        dimensions=dict.fromkeys(filter(None, (*SUMMARY_BY, query.by, *_attributes(caller)))),
        versions=[each for each in reversed(versions) if view.holds(each.mark.at)],
        slices=slices,
        left_out=summary.left_out,
        most=MAX_SLICES,
        plots={name: _plot(name, slices) for name in (slices[0].row.measures if slices else ())},
        charts=_over_time(over_time.result(), slices, marks) if over_time else {},
        formats=FORMATS,
        having=_HAVING,
        # A request's usage is its own, and a slice's is that of some of its steps.
        by_steps=bool(sliced.shared),
        narrowed=_narrowed,
    )


def _tones(values: Sequence[str]) -> dict[str, str]:
    """A value's colour comes from its name, so that it is the same in every view, unless another has it there."""
    hues = {value: zlib.crc32(value.encode()) % HUES for value in sorted(values)}
    owners = {hue: value for value, hue in reversed(hues.items())}
    for value, hue in hues.items():
        if owners[hue] != value:
            owners[next(at % HUES for at in range(hue, hue + HUES) if at % HUES not in owners)] = value
    return {value: f"hue{hue}" for hue, value in owners.items()}


def _attributes(caller: Caller) -> list[str]:
    return [f"attributes.{key}" for key in sorted(named_attributes(caller.context.settings))]


def _narrowed(path: str, selection: Selection, *conditions: str, **more: str | None) -> str:
    """The address of a page for some of a selection's requests, at exactly the times that were counted."""
    where = list(dict.fromkeys([*selection.where, *conditions]))
    return link(path, **{"since": ALL_TIME} | selection.query() | {"where": where} | more)


def _plot(name: MeasureName, slices: Sequence[Shown]) -> Markup | None:
    rows = [
        IntervalRow(each.name, measure.value, measure.low, measure.high, each.tone)
        for each in slices[: 2 * _SLICES]
        if (measure := each.row.measures[name]).value is not None
        and measure.low is not None
        and measure.high is not None
    ]
    label = f"{FORMATS[name].title}, with 95% intervals"
    return interval_plot(rows, label=label, show=FORMATS[name].show) if rows else None


def _over_time(found: Timeline, slices: Sequence[Shown], marks: Sequence[Mark]) -> dict[str, Markup]:
    def chart(title: str, read: Callable[[TimeBucket], float | None], show: Callable[[float], str]) -> Markup:
        lines = [
            Line(
                each.name, [Point(at, read(own[at]) if at in own else None) for at in found.times], each.tone
            )
            for each, own in zip(slices, found.slices, strict=False)
        ]
        return time_lines(lines, label=f"{title} over time", show=show, marks=marks, height=170)

    errors, latency = FORMATS["error_rate"], FORMATS["p95_latency_ms"]
    return {
        "Requests": chart("Requests", lambda own: own.requests, "{:,g}".format),
        errors.title: chart(errors.title, lambda own: own.errors / own.requests, errors.show),
        latency.title: chart(latency.title, lambda own: own.p95_latency_ms, latency.show),
    }


@router.get("/different")
@tenant_aware
@scoped(since="7d")
def different_page(
    request: Request, selection: Annotated[Selection, Query()], view: InView, caller: Viewer
) -> Response:
    if moved := without_personal_query(request, caller.context, selection):
        return moved
    everything = selection == Selection(app=selection.app, until=selection.until)
    found = None if everything else differences(caller, selection)
    rest = found and Selection(app=selection.app, since=found.rest_since, until=found.rest_until)
    return page(
        request,
        "console/different.html",
        selection=selection,
        selected=selection.query() | view.query,
        found=found,
        rest=rest,
        dimensions=SUMMARY_BY,
        points=FORMATS["error_rate"].change,
        interval=interval,
        narrowed=_narrowed,
    )
