"""The console's pages for runs, their cases, and shadows."""

from functools import partial
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from casemill.lib.errors import NotFound
from casemill.lib.formatting.reasons import reason_words
from casemill.lib.stats.intervals import clopper_pearson
from casemill.platform.web.auth import Caller, Releaser, TextReader, Viewer
from casemill.platform.web.charts import Point, time_series
from casemill.platform.web.pages import link, page, see_other
from casemill.platform.web.paging import paged
from casemill.release.replay import progress, routes
from casemill.release.replay.recording import steps
from casemill.release.replay.summary import is_blind, shadow_buckets, shadow_summary, summaries
from casemill.release.replay.tables import shadows
from casemill.release.replay.tables.manifest import RunRow, find_run
from casemill.release.replay.tables.status import served_by
from casemill.review.curation.public import sealed_ids, stub_offer
from casemill.traffic.assembly.public import version_marks
from casemill.traffic.redaction.public import may_read, opening_of
from casemill_contracts.api.replay import Allowance
from casemill_contracts.outputs import Output

router = APIRouter(prefix="/runs", include_in_schema=False)


@router.get("")
def runs_page(request: Request, caller: Viewer) -> Response:
    context = caller.context
    rows = paged(request, partial(progress.newest_runs, context.store))
    standing = [shadow_summary(context, shadow) for shadow in shadows.shadows(context.store)]
    return page(request, "replay/runs.html", runs=summaries(context, rows), rows=rows, shadows=standing)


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
    batches = paged(request, partial(shadows.latest_batches, store, shadow_id), size=10)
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
            latency, selects="/requests", label="Median latency minus production's", show=_signed, marks=marks
        ),
        tokens=time_series(
            tokens,
            selects="/requests",
            label="Median output tokens minus production's",
            show=_signed,
            marks=marks,
        ),
        rows=batches,
        batches=summaries(context, [find_run(store, run_id) for run_id in batches]),
    )


def _signed(value: float) -> str:
    return f"{value:+,.6g}"


def _change(ours: float | None, recorded: float | None) -> float | None:
    return None if ours is None or recorded is None else round(ours - recorded)


@router.get("/{run_id}")
def run_page(
    request: Request,
    run_id: str,
    caller: Viewer,
    side: Literal["baseline", "candidate"] = "candidate",
    outcome: str = "",
) -> Response:
    store = caller.context.store
    run = find_run(store, run_id)
    run_id = run.run_id
    cases = paged(request, partial(progress.case_outcomes, store, run_id, side=side, outcome=outcome))
    summary = summaries(caller.context, [run])[0]
    return page(
        request,
        "replay/run.html",
        run=summary,
        shadow_id=run.shadow,
        tried=run.case_id and link(try_address(run.case_id), run=run_id),
        lost=summary.cases - len(progress.live_case_ids(store, run_id)),
        manifest=run.manifest,
        served=served_by(store, run_id),
        timings=progress.timings(store, run_id),
        cases=cases,
        openings=_openings(caller, run, [case["case_id"] for case in cases]),
        only=(side, outcome) if outcome else None,
        reason_words=reason_words,
    )


def _openings(caller: Caller, run: RunRow, case_ids: list[str]) -> dict[str, str]:
    """Both sides get the same input, so it tells nothing of a blind run. A holdout's stay sealed."""
    if not (case_ids and may_read(caller)) or run.split == "holdout":
        return {}
    store = caller.context.store
    cases, sealed = progress.cases_among(store, run.run_id, case_ids), sealed_ids(store)
    caller.audit("run.list", [run.run_id])
    return {
        case.case_id: opening_of(case.conversation)
        for case in cases
        if sealed.isdisjoint((case.case_id, case.sample_id))
    }


@router.get("/{run_id}/cases/{case_id:path}")
def case_page(request: Request, run_id: str, case_id: str, caller: TextReader) -> Response:
    return page(
        request, "replay/case.html", **case_values(caller, find_run(caller.context.store, run_id), case_id)
    )


def try_address(case_id: str) -> str:
    return f"/cases/{quote(case_id, safe='')}/try"


def case_values(caller: Caller, run: RunRow, case_id: str) -> dict[str, Any]:
    """What a page needs to show one case's results side by side."""
    run_id = run.run_id
    case, results = progress.one_case(caller.context.store, run_id, case_id)
    routes.note_reading(caller, run, f"{run_id}/{case_id}")
    recording = case.conversation
    return {
        "run": run,
        "case": case,
        "results": results,
        "reason_words": reason_words,
        "stub_offer": partial(stub_offer, caller, case_id),
        "blind": is_blind(caller.context, run),
        "opening": recording.messages[: next(iter(steps(recording)), None)],
        "recorded": Output.recorded(recording).messages if run.manifest.baseline else (),
    }


@router.post("/{run_id}/cancel")
def cancel(run_id: str, caller: Releaser) -> Response:
    routes.cancel_run(run_id, caller)
    case_id = find_run(caller.context.store, run_id).case_id
    return see_other(link(try_address(case_id), run=run_id) if case_id else f"/runs/{run_id}")


@router.post("/{run_id}/resume")
def resume(run_id: str, caller: Releaser) -> Response:
    return see_other(f"/runs/{routes.resume_run(run_id, Allowance(), caller).run_id}")
