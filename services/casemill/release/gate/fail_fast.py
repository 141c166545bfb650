"""Watching a run that was started with `--fail-fast`."""

import threading
import time
from collections.abc import Callable

from casemill.platform.db.store import Store
from casemill.release.gate.certain_failure import can_only_fail
from casemill.release.gate.replayed import ReplayedRun
from casemill.release.replay.public import ResultRow

_REST = 20
"""A look reads every case. Resting so many times as long keeps it from slowing a large run down."""
_NOTICEABLE_SECONDS = 0.01


def watch(store: Store, run_id: str) -> Callable[[ResultRow], bool]:
    """Takes each new result of a run, from any thread, and says whether to stop."""
    run, lock, next_look = ReplayedRun(store, run_id), threading.Lock(), 0.0
    policy = run.manifest.policy
    cases = {case_id: run.case(case, policy) for case_id, case in run.cases.items()}

    def must_stop(result: ResultRow) -> bool:
        nonlocal next_look
        with lock:
            if case := run.cases.get(result.case_id):
                run.results[result.case_id, result.config, result.attempt] = result
                cases[case.case_id] = run.case(case, policy)
            if time.monotonic() < next_look:
                return False
            started = time.thread_time()
            lost = can_only_fail([*cases.values(), *run.erased_cases], policy)
            if (took := time.thread_time() - started) > _NOTICEABLE_SECONDS:
                next_look = time.monotonic() + _REST * took
            return lost

    return must_stop
