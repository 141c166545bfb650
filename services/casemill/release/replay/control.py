"""A run's changes of state. Each is an outcome for the caller to commit."""

from datetime import datetime, timedelta

from casemill.lib.errors import Conflict
from casemill.platform.stage import Outcome
from casemill.release.replay.tables.manifest import RunRow
from casemill.release.replay.tables.status import RunStatus
from casemill_contracts.api.replay import FOR_FUNCTION, Limits
from casemill_contracts.events.runs import RunFinished, RunRequested

SILENCE = timedelta(seconds=30)
"""After this long without a heartbeat, a run's worker is taken to be dead."""
PAST_DEADLINE = "It reached its deadline. Resume it to go on."
IN_PART = "Only some of its cases were asked for. Resume it for the rest."


def ending(run: RunRow, status: RunStatus) -> Outcome:
    gets_report = not (run.shadow or run.case_id or status.reason in (IN_PART, FOR_FUNCTION))
    return Outcome(rows=[status], events=[RunFinished(run_id=run.run_id)] if gets_report else [])


def requeue(status: RunStatus, now: datetime) -> Outcome:
    queued = status.moved("queued", now, execution=status.execution + 1, worker="", reason="")
    return Outcome(rows=[queued], events=[RunRequested(run_id=status.run_id)])


def cancel(run: RunRow, status: RunStatus, by: str, now: datetime) -> Outcome:
    if status.ended:
        raise Conflict(f"The run has already ended: it is {status.state}.")
    reason = f"Cancelled by {by}."
    if status.state == "running" and now - status.at < SILENCE:
        return Outcome(rows=[status.moved("cancelling", now, reason=reason)])
    return ending(run, status.moved("cancelled", now, reason=reason))


def resume(run: RunRow, status: RunStatus, limits: Limits, deadline: datetime, now: datetime) -> Outcome:
    if original := run.manifest.regrade_of:
        raise Conflict(f"A regrade calls no engine. Resume {original}, and regrade that.")
    if not status.resumable:
        raise Conflict(status.reason)
    raised = status.limits.model_copy(update={name: limit for name, limit in limits if limit is not None})
    return requeue(status.model_copy(update={"limits": raised, "deadline": deadline}), now)


def recover(run: RunRow, status: RunStatus, now: datetime) -> Outcome:
    """What becomes of a run whose worker has died."""
    if status.state == "cancelling":
        return ending(run, status.moved("cancelled", now))
    if now >= status.deadline:
        return ending(run, status.moved("stopped", now, reason=PAST_DEADLINE))
    return requeue(status, now)
