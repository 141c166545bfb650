"""A stage of its own, so that judging a long import or many windows never holds a page up."""

from prometheus_client import Gauge

from casemill.platform.stage import Context, Outcome, Stage, Tick
from casemill.traffic.drift.fast.running.live import LiveRun
from casemill.traffic.drift.metrics import drift_metrics
from casemill_contracts.topics import IMPORTS


class FastStage(Stage):
    name = "drift.fast"
    consumes = (IMPORTS,)
    """It wants none of the events. On Kafka, being in a group is what makes one worker the leader."""
    tick_seconds = 2.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._run: LiveRun | None = None
        self._judged = Gauge(
            "casemill_drift_fast_judged_timestamp_seconds",
            "The time up to which the fast path has judged live traffic.",
            registry=context.metrics,
        )

    def tick(self, tick: Tick) -> Outcome:
        if tick.settled_until:
            run, self._run = self._run or LiveRun(self.context), None
            if run.advance(tick.settled_until):
                self.context.shared(drift_metrics).count_alerts(self.context)
            self._run = run
            self._judged.set(run.judged_until.timestamp())
        return Outcome()
