"""The console's pages for judges."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from casemill.lib.formatting import judge_reports
from casemill.platform.web.auth import TextReader, Viewer
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.review.curation.public import case_openings, sealed_ids
from casemill.review.judges import routes
from casemill.review.judges.tables.jobs import newest_jobs, opinions_of
from casemill.traffic.redaction.public import may_read, sample_openings

router = APIRouter(include_in_schema=False)

_SHARED: dict[str, Any] = {
    "headline": judge_reports.headline,
    "tones": {"running": "info", "watching": "info", "failed": "bad", "pass": "good", "fail": "bad"},
    "kinds": {
        "calibrate": "Calibration",
        "bridge": "Comparison of versions",
        "compare": "Comparison of answers",
        "score": "Scoring traffic",
    },
}


@router.get("/judges")
def judges_page(request: Request, caller: Viewer) -> Response:
    context = caller.context
    rows = paged(request, partial(newest_jobs, context.store))
    jobs = routes.job_summaries(context, rows)
    return page(
        request,
        "judges/judges.html",
        opened_at=context.now(),
        judges=routes.judge_summaries(context),
        jobs=jobs,
        rows=rows,
        **_SHARED,
    )


@router.get("/judges/jobs/{job_id}")
def job_page(request: Request, job_id: str, caller: Viewer) -> Response:
    store, job = caller.context.store, routes.show_job(job_id, caller)
    # While it runs the page refreshes itself, which would fill the audit log with reads.
    reads = may_read(caller) and job.state != "running"
    opinions = paged(
        request, partial(opinions_of, store, job.job_id, differing=True) if reads else [], size=30
    )
    sealed = sealed_ids(store) if opinions else set()
    unsealed = [each for each in opinions if sealed.isdisjoint((each.sample_id, each.case_id))]
    caller.audit("judge.read", (each.sample_id or each.case_id for each in unsealed))
    shown: dict[str, Any] = {
        "job": job,
        "sections": judge_reports.sections(job),
        "opinions": opinions,
        "unsealed": unsealed,
        "openings": sample_openings(caller, (each.sample_id for each in unsealed))
        | case_openings(caller, (each.case_id for each in unsealed if not each.sample_id)),
    }
    return page(request, "judges/job.html", **shown, **_SHARED)


@router.post("/judges/jobs/{job_id}/stop")
def stop_form(job_id: str, caller: TextReader) -> Response:
    return see_other(f"/judges/jobs/{routes.stop_job(job_id, caller).job_id}")
