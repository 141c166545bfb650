"""Long work in the background, such as a replay run or a judge's job.

A job keeps what it has done in the store, so starting it again goes on where it was. It always comes
to an end that its waiters can read, unless this process stops first.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from casemill.lib.errors import TRANSIENT, Unavailable
from casemill.platform.backoff import attempts
from casemill.platform.db.store import MAY_WRITE
from casemill.platform.logs import describe
from casemill.platform.stage import Context, Outcome

log = logging.getLogger(__name__)

T = TypeVar("T")

CALL_DRAIN_SECONDS = 10.0
"""How long a job that must leave waits for its engine calls in flight, which its successor would pay for again."""
_DRAIN_SECONDS = CALL_DRAIN_SECONDS + 5


class _Left(Exception):
    """The job was told to leave while it waited out a transient error."""


class Job:
    def __init__(self, job_id: str) -> None:
        self.job_id = job_id
        self.leaving = threading.Event()
        """Save what is in hand and return, without ending the job: another thread or process goes on."""
        self._may_write = MAY_WRITE.get()

    @property
    def is_ours(self) -> bool:
        """False once the turn in which it was started has ended. Its successor may be paying for the same calls."""
        try:
            self._may_write(True)
        except Unavailable:
            return False
        return True

    def persist(self, action: Callable[[], T]) -> T:
        """Repeat an action through transient errors, with growing pauses."""
        for _ in attempts(self.leaving):
            try:
                return action()
            except TRANSIENT as error:
                log.warning("%s failed, and will try again: %s", self.job_id, describe(error))
        raise _Left


class Jobs:
    """One step's jobs, each in a thread of its own."""

    def __init__(self, context: Context, step: str) -> None:
        self._context, self._step, self._started_at = context, step, context.now()
        self._running: dict[str, tuple[Job, threading.Thread]] = {}

    def was_asked(self, at: datetime) -> bool:
        """This process may be any CLI command, which must not spend on a job that it did not ask for.

        A server takes older jobs up on its ticks.
        """
        return at >= self._started_at

    def is_running(self, job_id: str) -> bool:
        return job_id in self._running and self._running[job_id][1].is_alive()

    def start(self, job_id: str, work: Callable[[Job], Outcome], failed: Callable[[str], Outcome]) -> None:
        """Commit what `work` returns, or after an error that retrying cannot cure, what `failed` makes of its cause.

        If the job is running here already, that thread leaves first.
        """
        self._running = {key: each for key, each in self._running.items() if self.is_running(key)}
        job, previous = Job(job_id), self._running.get(job_id)

        def main() -> None:
            if previous:
                previous[0].leaving.set()
                previous[1].join()
            with suppress(_Left):
                self._run_to_end(job, work, failed)

        thread = threading.Thread(target=main, name=job_id, daemon=True)
        self._running[job_id] = job, thread
        thread.start()

    def _run_to_end(self, job: Job, work: Callable[[Job], Outcome], failed: Callable[[str], Outcome]) -> None:
        try:
            self._commit(job, job.persist(lambda: work(job)))
        except _Left:
            raise
        except Exception as error:
            log.exception("%s failed", job.job_id)
            self._commit(job, failed(f"Casemill failed, and its log says where: {describe(error)}"))

    def _commit(self, job: Job, outcome: Outcome) -> None:
        if outcome != Outcome():
            job.persist(lambda: self._context.pipeline.commit(self._step, outcome) if job.is_ours else None)

    def close(self) -> None:
        for job, _ in self._running.values():
            job.leaving.set()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for _, thread in self._running.values():
            thread.join(max(0, deadline - time.monotonic()))
