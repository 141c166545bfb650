"""The console's pages for judges."""

from typing import Any

from fastapi import APIRouter, Request, Response

from casemill.lib.formatting import judge_reports
from casemill.platform.web.auth import TextReader, Viewer
from casemill.platform.web.pages import page, see_other
from casemill.review.judges import routes
from casemill.review.judges.tables.jobs import newest_jobs
from casemill_contracts.api.access import Role

router = APIRouter(include_in_schema=False)

_JOBS_SHOWN = 50
_VERDICTS_SHOWN = 30
_SHARED: dict[str, Any] = {
    "headline": judge_reports.headline,
    "tones": {"running": "info", "watching": "info", "failed": "bad", "pass": "good", "fail": "bad"},
    "kinds": {
        "calibrate": "Calibration",
        "bridge": "Bridge",
        "compare": "Comparison",
        "score": "Scoring traffic",
    },
}


@router.get("/judges")
def judges_page(request: Request, caller: Viewer) -> Response:
    context = caller.context
    jobs = routes.job_summaries(context, newest_jobs(context.store, _JOBS_SHOWN))
    return page(request, "judges/judges.html", judges=routes.judge_summaries(context), jobs=jobs, **_SHARED)


@router.get("/judges/jobs/{job_id}")
def job_page(request: Request, job_id: str, caller: Viewer) -> Response:
    job, reads = routes.show_job(job_id, caller), caller.may(Role.CURATOR, Role.RELEASE)
    opinions = routes.read_opinions(caller, job_id, _VERDICTS_SHOWN) if reads else []
    differing = [each for each in opinions if each.verdict != each.against]
    shown: dict[str, Any] = {
        "job": job,
        "sections": judge_reports.sections(job),
        "opinions": differing,
        "may_stop": reads,
    }
    return page(request, "judges/job.html", **shown, **_SHARED)


@router.post("/judges/jobs/{job_id}/stop")
def stop_form(job_id: str, caller: TextReader) -> Response:
    return see_other(f"/judges/jobs/{routes.stop_job(job_id, caller).job_id}")
