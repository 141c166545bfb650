"""What judges were asked to do, what came of it, and whether that makes them calibrated."""

from datetime import datetime, timedelta
from typing import Any, Self

from casemill.lib.errors import NotFound
from casemill.platform.db.hashes import Hashed
from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.review.judges.tables.verdicts import CACHE_DAYS
from casemill.review.judges.tables.versions import JudgeRow
from casemill.traffic.redaction.public import READABLE_CASE
from casemill_contracts.api.judge_reports import CalibrationReport
from casemill_contracts.api.judges import JobFacts, JobState, Opinion
from casemill_contracts.judge import JudgeTrust


class JobRow(Row, JobFacts):
    """A judge's job. Its report holds figures and no text."""

    table = Table(
        "judge_jobs",
        owner="judges",
        order_by="job_id",
        keep_highest="ended",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )

    def moved(self, state: JobState, at: datetime, **changes: Any) -> Self:
        ended = state not in ("running", "watching")
        return self.model_copy(update={"state": state, "ended": ended, "at": at, **changes})


class OpinionRow(Row, Opinion):
    """What a job's judge made of one subject, beside what it is compared with."""

    table = Table(
        "judge_opinions",
        owner="judges",
        order_by="job_id, subject_id",
        retention=(Retention(CACHE_DAYS, "at"),),
        erase_by=("sample_id", "case_id"),
    )


JOBS = Hashed(JobRow, "job_", "job_id")


def find_job(store: Store, job_id: str) -> JobRow:
    job = JOBS.find(store, job_id)
    if job is None:
        raise NotFound("No job has that id. `casemill judge jobs` shows them.")
    return job


def newest_jobs(store: Store, most: int = 1000, offset: int = 0) -> list[JobRow]:
    return store.where(JobRow, f"1 ORDER BY ended, created_at DESC LIMIT {most:d} OFFSET {offset:d}")


def open_jobs(store: Store) -> list[JobRow]:
    return store.where(JobRow, "NOT ended ORDER BY created_at")


def opinions_of(
    store: Store, job_id: str, most: int, offset: int = 0, *, differing: bool = False
) -> list[OpinionRow]:
    """Disagreements first."""
    condition = (
        f"job_id = {{job_id:String}} AND {READABLE_CASE} {'AND verdict != against' * differing} "
        "ORDER BY has([verdict, ''], against), verdict = 'pass', subject_id LIMIT {most:UInt32} OFFSET {offset:UInt32}"
    )
    return store.where(OpinionRow, condition, job_id=job_id, most=most, offset=offset)


def last_calibration(store: Store, judge_id: str) -> JobRow | None:
    """The newest against people's labels, or else the newest of any."""
    condition = (
        "kind = 'calibrate' AND state = 'completed' AND judge_id = {judge_id:String} "
        "ORDER BY source = 'human' DESC, created_at DESC"
    )
    return store.first(JobRow, condition, judge_id=judge_id)


def trust_in_judge(store: Store, judge: JudgeRow, now: datetime, lasts: timedelta) -> JudgeTrust:
    job = last_calibration(store, judge.judge_id)
    if job is None or not isinstance(job.report, CalibrationReport):
        doubt = "it was changed, and not calibrated since" if judge.version > 1 else "it was never calibrated"
        return JudgeTrust(judge_id=judge.judge_id, title=judge.title, doubt=doubt)
    expired = [f"its calibration is {(now - job.at).days} days old"] if now - job.at > lasts else []
    return JudgeTrust(
        judge_id=judge.judge_id,
        title=judge.title,
        calibration_id=job.job_id,
        doubt="; ".join([*job.report.doubts, *expired]),
        models=job.report.models,
    )
