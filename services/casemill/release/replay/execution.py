"""One execution of a run: a pool of threads over the attempts that it still owes.

Everything durable is a row, so another execution, in any worker, can go on where this one ended.
"""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta

from casemill.lib.engines.client import GRACE_SECONDS, EngineClient
from casemill.lib.engines.faults import Fault, advice
from casemill.lib.errors import TRANSIENT
from casemill.lib.ids import content_hash
from casemill.platform.engines import slots_at
from casemill.platform.jobs import CALL_DRAIN_SECONDS, Job
from casemill.platform.logs import describe
from casemill.platform.stage import Context, Outcome
from casemill.release.replay import blind, control
from casemill.release.replay.attempt import Attempt, Ended
from casemill.release.replay.hooks import WATCH_FOR_FAIL
from casemill.release.replay.ledger import Ledger
from casemill.release.replay.results import Unit, graded, judge_of, recorded
from casemill.release.replay.sandbox import program_hashes
from casemill.release.replay.tables.manifest import RunCase, RunRow, cases_of
from casemill.release.replay.tables.results import FINAL, ResultRow, results_of
from casemill.release.replay.tables.status import CAN_ONLY_FAIL, RunStatus, State, status_of
from casemill.review.judges.public import JudgeSession, find_judge
from casemill_contracts.api.replay import FOR_FUNCTION, SIDES, SideName

log = logging.getLogger(__name__)

HEARTBEAT = timedelta(seconds=5)
_SAVE_SECONDS = 0.25
_LOOK_SECONDS = 0.5
_UNSEEN_SECONDS = (control.SILENCE - HEARTBEAT).total_seconds() - CALL_DRAIN_SECONDS
"""After so long without a look at the run, as in a pause, no call starts: it may soon be another worker's."""
_HANG_UP_SECONDS = 2.0
_FAULTS_IN_A_ROW = 8
_GRADING_THREADS = 2


class Execution:
    def __init__(self, context: Context, run: RunRow, status: RunStatus, job: Job) -> None:
        self._context, self._run, self._status, self._job = context, run, status, job
        self._error: Exception | None = None
        self._halt = threading.Event()
        self._judges: list[EngineClient] = []
        self._end: tuple[State | None, str] | None = None
        self._resumable = True
        self._lacks_answers = False
        self._drain_seconds = CALL_DRAIN_SECONDS
        self._can_only_fail: Callable[[ResultRow], bool] | None = None
        self._faults: Counter[SideName] = Counter()
        self._answered: set[SideName] = set()
        self._last_fault: dict[SideName, str] = {}
        self._clients = {
            side: EngineClient(engine, slots_at(context, engine), bulk=run.bulk, halt=self._halt)
            for side in SIDES
            if (engine := run.manifest.engine(side))
        }

    def _stop(self, state: State | None, reason: str = "") -> None:
        self._end = self._end or (state, reason)
        self._halt.set()

    def _fail(self, side: SideName, reason: str) -> None:
        if reason == "engine_changed":
            # This outranks any other ending, because the results so far cannot be trusted.
            self._end, self._resumable = None, False
        self._stop("failed", advice(side, reason))

    def run(self) -> Outcome:
        """The run's ending; nothing if it was left to another execution."""
        with ExitStack() as stack:
            for client in self._clients.values():
                stack.callback(client.close)  # after an error, no thread may go on spending
            self._execute(stack)
        if self._lacks_answers:
            self._stop("stopped", FOR_FUNCTION)
        elif self._status.limits.only:
            self._stop("stopped", FOR_FUNCTION if self._run.manifest.function else control.IN_PART)
        state, reason = self._end or ("completed", "")
        if state is None:
            return Outcome()
        status = self._status.moved(state, self._context.now(), reason=reason, resumable=self._resumable)
        return control.ending(self._run, status)

    def _execute(self, stack: ExitStack) -> None:
        engines = [client.engine for client in self._clients.values()]
        slots = sum({engine.base_url: engine.concurrency for engine in engines}.values())
        if self._run.manifest.function:
            slots = max(slots, _GRADING_THREADS)
        self._ledger = ledger = Ledger(self._context, self._run, self._status.limits, slots, self._halt)
        store, run = self._context.store, self._run
        cases = cases_of(store, run.run_id, list(self._status.limits.only) or None)
        if run.manifest.judge:
            judge = find_judge(store, run.manifest.judge.judge_id)
            session = JudgeSession(self._context, judge, run.run_id, self._halt, bulk=run.bulk)
            stack.callback(session.close)
            self._judges.append(session.client)
            ledger.use_judge(session, cases)
        units = (unit for unit in self._units(cases) if unit.result_id not in ledger.done)
        owed = [unit._replace(earlier=ledger.earlier.get(unit.result_id)) for unit in units]
        # A new hash must not vouch for a damaged output, so that stays as it is.
        owed = [
            unit
            for unit in owed
            if not (unit.earlier and unit.earlier.output)
            or unit.earlier.intact(run.manifest_hash, unit.case.case_hash)
        ]
        if run.manifest.function:
            answered = [
                unit for unit in owed if unit.side == "baseline" or (unit.earlier and unit.earlier.output)
            ]
            owed, self._lacks_answers = answered, len(answered) < len(owed)
        if self._status.limits.fail_fast:
            self._can_only_fail = self._context.ask(WATCH_FOR_FAIL)(store, run.run_id)
            owed.sort(key=lambda unit: not unit.case.critical)
        # What hung before goes last, so that it cannot keep the rest from being asked.
        self._owed = deque(sorted(owed, key=lambda unit: unit.earlier_timeouts))
        # Spare threads keep the slots busy while others grade, but an agent's wait would count against its time.
        spare = 0 if any(engine.agent for engine in engines) else slots - 1
        self._check_status()  # it may have been cancelled or taken over while an error was waited out
        self._supervise([self._check_engines])
        self._supervise([self._work] * min(slots + spare, len(self._owed)))
        if ledger.spent_all:
            self._stop("stopped", "It reached its limit of tokens or cost. Resume it with a higher one.")
        if self._end is None or self._end[0]:
            self._supervise([self._check_engines])
            for side in self._last_fault.keys() - self._answered:
                self._fail(side, self._last_fault[side])
            while self._owed:
                ledger.add(
                    self._owed.popleft().result(self._context.now(), status="skipped", reason="run_ended")
                )
        self._job.persist(ledger.save)
        if self._error:
            raise self._error
        if ledger.judge:
            self._queue_unsure({case.case_id: case for case in cases})

    def _queue_unsure(self, cases: dict[str, RunCase]) -> None:
        results = results_of(self._context.store, self._run.run_id)
        unsure = ((cases[each.case_id], each) for each in results if each.reason == "judge_unsure")
        self._context.pipeline.commit("replay.review", blind.queue(unsure, self._context.now()))

    def _units(self, cases: Sequence[RunCase]) -> Iterator[Unit]:
        """The sides take turns to go first, so that neither profits from a cache or a quiet hour."""
        for number, case in enumerate(cases):
            for attempt in range(1, case.attempts + 1):
                for side in SIDES if (number + attempt) % 2 else reversed(SIDES):
                    yield Unit(self._run, case, side, attempt)

    def _check_engines(self) -> None:
        for side, client in self._clients.items():
            agent = client.engine.agent
            parts = program_hashes(agent) if agent else [client.chat_template()]
            try:
                self._ledger.note_served(side, fingerprint=content_hash(parts) if any(parts) else "")
            except Fault as fault:
                self._fail(side, fault.reason)

    def _work(self) -> None:
        while not self._halt.is_set():
            try:
                unit = self._owed.popleft()
            except IndexError:
                return
            try:
                self._attempt(unit)
            except Exception as error:
                self._error = error  # raised once the other threads' results are saved
                self._stop(None)

    def _attempt(self, unit: Unit) -> None:
        side, client = unit.side, self._clients.get(unit.side)
        if client and not (unit.earlier and unit.earlier.output):
            ended = Attempt(self._context, unit, client, self._ledger).run()
        else:
            ended = self._without_engine(unit)
        result = ended.result
        self._ledger.add(result)
        if self._can_only_fail and self._can_only_fail(result) and self._owed:
            self._stop("stopped", CAN_ONLY_FAIL)
        silent = result.status == "infra_failed" or (result.status == "timeout" and self._may_be_down(unit))
        if silent:
            self._faults[side] += 1
            self._last_fault[side] = result.reason
        elif result.status in FINAL:
            self._faults[side] = 0
            self._answered.add(side)
        if ended.fatal or (silent and self._faults[side] >= _FAULTS_IN_A_ROW):
            self._fail(side, result.reason)

    def _may_be_down(self, unit: Unit) -> bool:
        """Whether a timeout is a reason to stop asking the engine, and not just this attempt's result."""
        if unit.earlier_timeouts:
            return False
        counted = "timeout" in self._run.manifest.policy.count_as_failed
        return unit.side not in self._answered or (bool(self._owed) and not counted)

    def _without_engine(self, unit: Unit) -> Ended:
        """Grade an output that exists: production's, or one on which the judge gave no valid reply."""
        now, case, judge, earlier = self._context.now(), unit.case, self._ledger.judge, unit.earlier
        try:
            if earlier and (output := earlier.output):
                fields = dict(earlier) | graded(
                    self._context, case, output, judge=judge_of(judge, case, output)
                )
            else:
                # Without a margin the baseline decides nothing, and is not worth a judge's call.
                fields = recorded(
                    self._context, case, None if self._run.manifest.policy.margin is None else judge
                )
            return Ended(unit.result(now, **fields), fatal=False)
        except Fault as fault:
            return Ended(unit.result(now, status=fault.status, reason=fault.reason), fault.fatal)

    def _supervise(self, jobs: list[Callable[[], None]]) -> None:
        """Run these in threads, and meanwhile save what they do and listen for orders."""
        all_started = threading.Event()

        def main(job: Callable[[], None]) -> None:
            all_started.wait()  # starting a thread takes many times longer once others are at work
            job()

        threads = [
            threading.Thread(target=main, args=(job,), name=self._run.run_id, daemon=True) for job in jobs
        ]
        left = deque(threads)

        def join() -> None:
            while left:
                left[0].join()
                left.popleft()
            self._ledger.batch_is_full.set()

        try:
            for thread in (*threads, threading.Thread(target=join, daemon=True)):
                thread.start()
        finally:
            all_started.set()
        next_look, give_up = time.monotonic() + _LOOK_SECONDS, float("inf")
        leave = float("inf")
        while left and time.monotonic() < leave:
            if time.monotonic() >= give_up:
                for client in self._all_clients():
                    client.hang_up()
                # From now, since a slow save must not use up the time that these calls have to report.
                leave = min(leave, time.monotonic() + _HANG_UP_SECONDS)
            self._ledger.batch_is_full.wait(_SAVE_SECONDS)
            try:
                self._ledger.save()
                if time.monotonic() >= next_look:
                    next_look = time.monotonic() + _LOOK_SECONDS
                    self._check_status()
            except TRANSIENT as error:
                log.warning("%s cannot save its results yet: %s", self._run.run_id, describe(error))
                time.sleep(_LOOK_SECONDS)
            if self._job.leaving.is_set():
                self._stop(None)
            if self._end:
                give_up = min(give_up, time.monotonic() + self._drain_seconds)

    def _all_clients(self) -> list[EngineClient]:
        return [*self._clients.values(), *self._judges]

    def _check_status(self) -> None:
        now, looked, ours = self._context.now(), time.monotonic(), self._status
        current = status_of(self._context.store, self._run.run_id)
        if (current.execution, current.worker) != (ours.execution, ours.worker) or current.ended:
            self._stop(None)
        elif current.state == "cancelling":
            self._drain_seconds = GRACE_SECONDS
            self._stop("cancelled", current.reason)
        elif now >= ours.deadline:
            self._stop("stopped", control.PAST_DEADLINE)
        else:
            seconds = max((client.limited_for() for client in self._all_clients()), default=0)
            until = now + timedelta(seconds=seconds) if seconds > 0 else None
            is_news = (
                abs((until or now) - max(current.waiting_until or now, now)).total_seconds() > _LOOK_SECONDS
            )
            if is_news or now - current.at >= HEARTBEAT:
                self._context.store.insert([ours.moved("running", now, waiting_until=until)])
            self._ledger.may_spend_until = looked + _UNSEEN_SECONDS
