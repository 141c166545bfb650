"""What other services may use of replay."""

from casemill.release.replay.hooks import SIGNED_OFF, WATCH_FOR_FAIL
from casemill.release.replay.last_run import candidate_outcomes, last_run
from casemill.release.replay.of_sample import replays_of
from casemill.release.replay.progress import Checksum, checksum, runs_on
from casemill.release.replay.sandbox import sandbox_problem
from casemill.release.replay.sets import is_critical
from casemill.release.replay.summary import is_blind
from casemill.release.replay.summary import summaries as run_summaries
from casemill.release.replay.tables.manifest import (
    RUNS,
    RunCase,
    RunRow,
    cases_of,
    find_run,
    original_of,
    stored_run,
)
from casemill.release.replay.tables.results import FINAL, ResultRow, results_of
from casemill.release.replay.tables.status import RunStatus, served_by, status_of

__all__ = [
    "FINAL",
    "RUNS",
    "SIGNED_OFF",
    "WATCH_FOR_FAIL",
    "Checksum",
    "ResultRow",
    "RunCase",
    "RunRow",
    "RunStatus",
    "candidate_outcomes",
    "cases_of",
    "checksum",
    "find_run",
    "is_blind",
    "is_critical",
    "last_run",
    "original_of",
    "replays_of",
    "results_of",
    "run_summaries",
    "runs_on",
    "sandbox_problem",
    "served_by",
    "status_of",
    "stored_run",
]
