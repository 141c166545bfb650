"""The console's pages for runs, their cases, and shadows."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from casemill.lib.errors import NotFound
from casemill.lib.stats.intervals import clopper_pearson
from casemill.platform.web.auth import Releaser, TextReader, Viewer
from casemill.platform.web.charts import Point, time_series
from casemill.platform.web.pages import page, see_other
from casemill.release.replay import progress, routes
from casemill.release.replay.recording import steps
from casemill.release.replay.summary import is_blind, shadow_buckets, shadow_summary, summaries
from casemill.release.replay.tables import shadows
from casemill.release.replay.tables.manifest import find_run
from casemill.release.replay.tables.status import served_by
from casemill.traffic.assembly.public import version_marks
from casemill_contracts.api.replay import Allowance
from casemill_contracts.outputs import Output

router = APIRouter(prefix="/runs", include_in_schema=False)

_RUNS_SHOWN = 100
_CASES_PER_PAGE = 100
_BATCHES_SHOWN = 10


@router.get("")
def runs_page(request: Request, caller: Viewer) -> Response:
    context = caller.context
    runs = summaries(context, progress.newest_runs(context.store, _RUNS_SHOWN))
    standing = [shadow_summary(context, shadow) for shadow in shadows.shadows(context.store)]
    return page(request, "replay/runs.html", runs=runs, shadows=standing)


@router.get("/shadows/{shadow_id}")
def shadow_page(request: Request, shadow_id: str, caller: Viewer) -> Response:
    context, store = caller.context, caller.context.store
    shadow = next((each for each in shadows.shadows(store) if each.shadow_id == shadow_id), None)
    if shadow is None:
        raise NotFound("No shadow has that id.")
    buckets = shadow_buckets(context, shadow)
    agreement = [
        Point(b.start, b.agreed / b.graded, *clopper_pearson(b.agreed, b.graded))
        if b.graded
        else Point(b.start, None)
        for b in buckets
    ]
    latency = [Point(b.start, _change(b.latency, b.recorded_latency)) for b in buckets]
    tokens = [Point(b.start, _change(b.tokens, b.recorded_tokens)) for b in buckets]
    marks = version_marks(store)
    batches = shadows.latest_batches(store, shadow_id, _BATCHES_SHOWN)
    return page(
        request,
        "replay/shadow.html",
        shadow=shadow_summary(context, shadow),
        agreement=time_series(
            agreement,
            selects="/requests",
            label="Agreement with production",
            show="{:.0%}".format,
            marks=marks,
        ),
        latency=time_series(
            latency, selects="/requests", label="Median latency, less production's", show=_signed, marks=marks
        ),
        tokens=time_series(
            tokens,
            selects="/requests",
            label="Median output tokens, less production's",
            show=_signed,
            marks=marks,
        ),
        batches=summaries(context, [find_run(store, run_id) for run_id in batches]),
    )


def _signed(value: float) -> str:
    return f"{value:+,.6g}"


def _change(ours: float | None, recorded: float | None) -> float | None:
    return None if ours is None or recorded is None else round(ours - recorded)


@router.get("/{run_id}")
def run_page(
    request: Request, run_id: str, caller: Viewer, start: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> Response:
    store = caller.context.store
    run = find_run(store, run_id)
    cases = progress.case_outcomes(store, run_id, start, _CASES_PER_PAGE + 1)
    return page(
        request,
        "replay/run.html",
        run=summaries(caller.context, [run])[0],
        shadow_id=run.shadow,
        manifest=run.manifest,
        served=served_by(store, run_id),
        timings=progress.timings(store, run_id),
        cases=cases[:_CASES_PER_PAGE],
        next_start=start + _CASES_PER_PAGE if len(cases) > _CASES_PER_PAGE else None,
    )


@router.get("/{run_id}/cases/{case_id:path}")
def case_page(request: Request, run_id: str, case_id: str, caller: TextReader) -> Response:
    run = find_run(caller.context.store, run_id)
    case, results = progress.one_case(caller.context.store, run_id, case_id)
    routes.note_reading(caller, run, f"{run_id}/{case_id}")
    recording = case.conversation
    return page(
        request,
        "replay/case.html",
        run=run,
        case=case,
        results=results,
        blind=is_blind(caller.context, run),
        opening=recording.messages[: next(iter(steps(recording)), None)],
        recorded=Output.recorded(recording).messages if run.manifest.baseline else (),
    )


@router.post("/{run_id}/cancel")
def cancel(run_id: str, caller: Releaser) -> Response:
    return see_other(f"/runs/{routes.cancel_run(run_id, caller).run_id}")


@router.post("/{run_id}/resume")
def resume(run_id: str, caller: Releaser) -> Response:
    return see_other(f"/runs/{routes.resume_run(run_id, Allowance(), caller).run_id}")
