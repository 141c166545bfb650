"""The API for judges and their jobs."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Query

from casemill.lib.errors import BadInput, Conflict
from casemill.lib.ids import derive_id
from casemill.platform.engines import permitted
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.platform.web.auth import Caller, TextReader, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.judges.hooks import ENDED_RUN
from casemill.review.judges.prompts import versioned
from casemill.review.judges.subjects import best_source
from casemill.review.judges.tables import jobs
from casemill.review.judges.tables.jobs import JobRow
from casemill.review.judges.tables.versions import JudgeRow, all_judges, find_judge
from casemill_contracts.api.judges import (
    MOST_SUBJECTS,
    JudgeJob,
    JudgeVersion,
    ListedJudge,
    NewJob,
    Opinion,
)
from casemill_contracts.events.judges import JudgingRequested
from casemill_contracts.judge import JudgeFile

router = APIRouter(prefix="/v1", tags=["judges"])


def judge_summaries(context: Context) -> list[ListedJudge]:
    store, found = context.store, list[ListedJudge]()
    for judge in all_judges(store):
        trust = jobs.trust_in_judge(store, judge, context.now(), context.settings.judges.calibration_lasts)
        found.append(
            ListedJudge(
                **dict(trust),
                name=judge.name,
                version=judge.version,
                added_by=judge.added_by,
                added_at=judge.added_at,
                model=judge.file.model,
                current=not found or found[-1].name != judge.name,
                calibrated=not trust.doubt,
            )
        )
    return found


def job_summaries(context: Context, rows: list[JobRow]) -> list[JudgeJob]:
    titles = {judge.judge_id: judge.title for judge in all_judges(context.store)}
    return [
        JudgeJob(**dict(job), judge=titles[job.judge_id], earlier=titles.get(job.earlier_id, ""))
        for job in rows
    ]


@router.get("/judges")
def list_judges(caller: Viewer) -> JsonLines[ListedJudge]:
    """Every version of every judge, and whether it is calibrated."""
    return JsonLines[ListedJudge](judge_summaries(caller.context))


@router.post("/judges")
def add_judge(file: JudgeFile, caller: TextReader) -> ListedJudge:
    """Make this file the judge's current version. Any change that could alter a verdict makes a new one."""
    context = caller.context
    with context.lock("judges"):
        judge = versioned(permitted(caller, file), all_judges(context.store), caller.name, context.now())
        caller.audit("judge.add", [judge.judge_id])
        context.pipeline.commit("judges.add", Outcome(rows=[judge]))
    return next(each for each in judge_summaries(context) if each.judge_id == judge.judge_id)


@router.get("/judges/{name}")
def show_judge(name: str, caller: TextReader) -> JudgeVersion:
    """A version in full: its file, its prompts and the schemas of its replies."""
    return find_judge(caller.context.store, name)


@router.get("/judge-jobs")
def list_jobs(caller: Viewer) -> JsonLines[JudgeJob]:
    """Jobs with their reports: the open ones, then the newest."""
    return JsonLines[JudgeJob](job_summaries(caller.context, jobs.newest_jobs(caller.context.store)))


@router.post("/judge-jobs")
def start_job(wanted: NewJob, caller: TextReader) -> JudgeJob:
    """Start a job. One that scores traffic goes on until it is stopped, and replaces any other that does."""
    context, store, now = caller.context, caller.context.store, caller.context.now()
    judge, source = find_judge(store, wanted.judge), best_source(store)
    if wanted.kind == "calibrate" and source is None:
        raise Conflict(
            "No label is accepted yet. Label some samples, or run `casemill labels import FILE`.",
            console="A judge is calibrated against labels, and none is accepted yet. Label some samples first.",
        )
    run_id = context.ask(ENDED_RUN)(store, wanted.run_id) if wanted.kind == "compare" else ""
    if run_id is None:
        raise Conflict("The run has not ended. Wait for it, or cancel it.")
    job = JobRow(
        job_id=derive_id("job", secrets.token_hex()),
        kind=wanted.kind,
        judge_id=judge.judge_id,
        earlier_id=_earlier(context, judge, wanted.earlier) if wanted.kind == "bridge" else "",
        run_id=run_id,
        source=wanted.source or source or "human",
        most=wanted.most,
        share=wanted.share if wanted.kind == "score" else 0,
        created_by=caller.name,
        created_at=now,
        at=now,
    )
    sources = [Ref("judge", job.judge_id), Ref("judge", job.earlier_id), Ref("run", job.run_id)]
    links = [Link(Ref("judging", job.job_id), each, note=job.kind) for each in sources if each.id]
    with context.lock("judges"):
        replaced = [
            each.moved("stopped", now) for each in jobs.open_jobs(store) if each.kind == job.kind == "score"
        ]
        caller.audit(f"judge.{job.kind}", [job.job_id])
        started = Outcome(rows=[*replaced, job], events=[JudgingRequested(job_id=job.job_id)], links=links)
        context.pipeline.commit("judges.start", started)
    return show_job(job.job_id, caller)


def _earlier(context: Context, judge: JudgeRow, named: str | None) -> str:
    if not named and judge.version == 1:
        raise BadInput(f"{judge.title} has no earlier version. Name the judge to start from with --from.")
    return find_judge(context.store, named or f"{judge.name}@{judge.version - 1}").judge_id


@router.get("/judge-jobs/{job_id}")
def show_job(job_id: str, caller: Viewer) -> JudgeJob:
    """A job's progress and, once it has completed, its report."""
    return job_summaries(caller.context, [jobs.find_job(caller.context.store, job_id)])[0]


@router.post("/judge-jobs/{job_id}/stop")
def stop_job(job_id: str, caller: TextReader) -> JudgeJob:
    """Start no more calls. The verdicts so far stay in the cache."""
    context, job = caller.context, jobs.find_job(caller.context.store, job_id)
    if not job.ended:
        caller.audit("judge.stop", [job.job_id])
        context.pipeline.commit("judges.stop", Outcome(rows=[job.moved("stopped", context.now())]))
    return show_job(job_id, caller)


def read_opinions(caller: Caller, job_id: str, most: int) -> list[jobs.OpinionRow]:
    store = caller.context.store
    found = jobs.opinions_of(store, jobs.find_job(store, job_id).job_id, most)
    caller.audit("judge.read", dict.fromkeys(each.sample_id or each.case_id for each in found))
    return found


@router.get("/judge-jobs/{job_id}/verdicts")
def list_verdicts(
    job_id: str, caller: TextReader, limit: Annotated[int, Query(ge=1, le=MOST_SUBJECTS)] = MOST_SUBJECTS
) -> JsonLines[Opinion]:
    """What the judge said of each text, by criterion and with its evidence. Disagreements come first."""
    return JsonLines[Opinion](read_opinions(caller, job_id, limit))
