"""The judges' worker. Each job runs in a thread, and one that is cut short goes on from the cache."""

import logging
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta

from pydantic import BaseModel

from casemill.lib.engines.faults import Fault, Halted, advice
from casemill.lib.errors import Unavailable
from casemill.platform.step import Context, Outcome, Step, Tick
from casemill.review.judges.bridge import bridge
from casemill.review.judges.calibration import calibrate
from casemill.review.judges.hooks import COMPARE_SIDES
from casemill.review.judges.scoring import score_frames
from casemill.review.judges.tables.jobs import JobRow, open_jobs
from casemill.review.judges.work import Work
from casemill_contracts.events.judges import JudgingRequested
from casemill_contracts.topics import JUDGINGS

log = logging.getLogger(__name__)

_REPORTS: dict[str, Callable[[Work], BaseModel]] = {
    "calibrate": calibrate,
    "bridge": bridge,
    "compare": lambda work: work.context.ask(COMPARE_SIDES)(work),
}
_RETRY = timedelta(minutes=5)
_DRAIN_SECONDS = 10


class Judges(Step):
    name = "judges"
    consumes = (JUDGINGS,)
    tick_seconds = 15

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._started_at, self._halt = context.now(), threading.Event()
        self._threads: dict[str, threading.Thread] = {}

    def handle(self, events: Sequence[JudgingRequested]) -> Outcome:
        asked = {event.job_id for event in events}
        # This process may be any CLI command, which must not spend on a job that it did not ask for.
        for job in open_jobs(self.context.store):
            if job.job_id in asked and job.created_at >= self._started_at:
                self._start(job)
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        for job in open_jobs(self.context.store):
            if not job.problem or tick.now - job.at > _RETRY:
                self._start(job)
        return Outcome()

    def _start(self, job: JobRow) -> None:
        self._threads = {job_id: each for job_id, each in self._threads.items() if each.is_alive()}
        if job.job_id not in self._threads:
            self._threads[job.job_id] = threading.Thread(target=self._run, args=(job,), daemon=True)
            self._threads[job.job_id].start()

    def _run(self, job: JobRow) -> None:
        context, work = self.context, Work(self.context, job, self._halt)
        report, problem = None, ""
        try:
            if job.kind == "score":
                score_frames(work)
            else:
                report = _REPORTS[job.kind](work).model_dump(mode="json")
        except (Halted, Unavailable):
            return  # it was stopped, or the next tick takes it up
        except Fault as fault:
            problem = advice("judge", fault.reason)
        except Exception:
            log.exception("Job %s failed", job.job_id)
            problem = advice("judge", "internal_error")
        outcome = Outcome() if problem else work.outcome
        if job.kind != "score":
            state = work.job.moved(
                "failed" if problem else "completed", context.now(), problem=problem, report=report
            )
        elif problem or job.problem or work.job.state == "running":
            state = work.job.moved("watching", context.now(), problem=problem)
        else:
            return
        outcome.marks.append(state)
        context.pipeline.commit("judges", outcome)

    def close(self) -> None:
        self._halt.set()
        for thread in self._threads.values():
            thread.join(_DRAIN_SECONDS)
