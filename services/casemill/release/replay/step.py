"""The replay worker. It starts executions in the background, and takes over those of dead workers."""

import secrets
from collections.abc import Sequence

from casemill.platform.step import Context, Outcome, Step, Tick
from casemill.release.replay import control, shadow
from casemill.release.replay.execution import Execution
from casemill.release.replay.progress import abandoned
from casemill.release.replay.tables.manifest import RunRow, find_run
from casemill.release.replay.tables.status import status_of
from casemill_contracts.events.runs import RunRequested
from casemill_contracts.topics import RUNS


class Replay(Step):
    name = "replay"
    consumes = (RUNS,)
    tick_seconds = 15

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._worker, self._started_at = secrets.token_hex(8), context.now()
        self._executions: dict[str, Execution] = {}

    def handle(self, events: Sequence[RunRequested]) -> Outcome:
        store = self.context.store
        self._executions = {
            run_id: each for run_id, each in self._executions.items() if each.thread.is_alive()
        }
        for run in store.among(RunRow, "run_id", (event.run_id for event in events)):
            status = status_of(store, run.run_id)
            # This process may be any CLI command, which must not spend on a run that it did not ask for.
            # A server finds such a run abandoned, and asks for it again.
            if status.state != "queued" or status.at < self._started_at:
                continue
            claim = status.moved("running", self.context.now(), worker=self._worker)
            store.insert([claim])
            previous = self._executions.get(run.run_id)
            self._executions[run.run_id] = Execution(self.context, run, claim, previous)
            self._executions[run.run_id].thread.start()
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        store, outcome = self.context.store, shadow.mirror(self.context, tick)
        for status in abandoned(store, tick.now - control.SILENCE):
            outcome.extend(control.recover(find_run(store, status.run_id), status, tick.now))
        return outcome

    def close(self) -> None:
        for execution in self._executions.values():
            execution.leave()
        for execution in self._executions.values():
            execution.thread.join()
