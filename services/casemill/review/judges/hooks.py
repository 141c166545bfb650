"""The one kind of job that needs a replay run. Replay answers."""

from collections.abc import Callable

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook
from casemill.review.judges.running_job import RunningJob
from casemill_contracts.api.judge_reports import PairwiseReport

ENDED_RUN = Hook[Callable[[Store, str], str | None]]()
"""The run's whole id, or None while it goes on. Raises `NotFound` if there is no such run."""

COMPARE_SIDES = Hook[Callable[[RunningJob], PairwiseReport]]()
"""The report of a job that compares the two sides of its run."""
