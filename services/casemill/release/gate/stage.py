"""Judges each run that ends, by the policy that was frozen with it."""

from collections.abc import Sequence

from casemill.platform.stage import Outcome, Stage
from casemill.release.gate.issuing import report_on_run
from casemill.release.gate.replayed import ReplayedRun
from casemill_contracts.events.runs import RunFinished
from casemill_contracts.topics import RESULTS


class GateStage(Stage):
    name = "gate"
    consumes = (RESULTS,)
    max_batch = 1

    def handle(self, events: Sequence[RunFinished]) -> Outcome:
        outcome = Outcome()
        for event in events:
            run = ReplayedRun(self.context.store, event.run_id)
            # A run that has been resumed meanwhile will end again.
            if run.status.ended:
                outcome.extend(report_on_run(self.context, run, None, by=self.name)[1])
        return outcome
