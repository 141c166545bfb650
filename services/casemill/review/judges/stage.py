"""The judges' worker. Each job runs in a thread, and one that is cut short goes on from the cache."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from casemill.lib.engines.faults import Fault, Halted, advice
from casemill.platform.jobs import Job, Jobs
from casemill.platform.stage import Context, Outcome, Stage, Tick
from casemill.review.judges.bridge import bridge
from casemill.review.judges.calibration import calibrate
from casemill.review.judges.hooks import COMPARE_SIDES
from casemill.review.judges.running_job import RunningJob
from casemill.review.judges.scoring import score_frames
from casemill.review.judges.tables.jobs import JobRow, open_jobs
from casemill_contracts.api.judge_reports import JobReport
from casemill_contracts.api.judges import JobState
from casemill_contracts.events.judges import JudgingRequested
from casemill_contracts.topics import JUDGINGS

_REPORTS: dict[str, Callable[[RunningJob], JobReport]] = {
    "calibrate": calibrate,
    "bridge": bridge,
    "compare": lambda work: work.context.ask(COMPARE_SIDES)(work),
}
_RETRY = timedelta(minutes=5)


class Judges(Stage):
    name = "judges"
    consumes = (JUDGINGS,)
    tick_seconds = 15

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._jobs = Jobs(context, self.name)

    def handle(self, events: Sequence[JudgingRequested]) -> Outcome:
        asked = {event.job_id for event in events}
        for row in open_jobs(self.context.store):
            if row.job_id in asked and self._jobs.was_asked(row.created_at):
                self._start(row)
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        for row in open_jobs(self.context.store):
            if not row.problem or tick.now - row.at > _RETRY:
                self._start(row)
        return Outcome()

    def _start(self, row: JobRow) -> None:
        if not self._jobs.is_running(row.job_id):
            self._jobs.start(row.job_id, partial(self._run, row), partial(self._failed, row))

    def _run(self, row: JobRow, job: Job) -> Outcome:
        work = RunningJob(self.context, row, job)
        try:
            if row.kind == "score":
                score_frames(work)
            else:
                report = _REPORTS[row.kind](work)
                work.outcome.marks.append(work.job.moved("completed", self.context.now(), report=report))
                return work.outcome
        except Halted:
            return Outcome()
        except Fault as fault:
            return self._failed(work.job, advice("judge", fault.reason))
        if row.problem or work.job.state == "running":
            return Outcome(marks=[work.job.moved("watching", self.context.now(), problem="")])
        return Outcome()

    def _failed(self, row: JobRow, problem: str) -> Outcome:
        """A job that scores traffic outlasts its problem, and tries again later."""
        state: JobState = "watching" if row.kind == "score" else "failed"
        return Outcome(marks=[row.moved(state, self.context.now(), problem=problem)])

    def close(self) -> None:
        self._jobs.close()
