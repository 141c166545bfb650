"""Closes live windows on ticks, and imported ones when their import closes."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from casemill.platform.db.times import EPOCH
from casemill.platform.stage import Context, Outcome, Stage, Tick
from casemill.traffic.drift import imports, rewinding
from casemill.traffic.drift.fast.running.coordination import Overtaken
from casemill.traffic.drift.fast.running.imported import ImportRun
from casemill.traffic.drift.hourly.closing import WindowCloser, series_or_new
from casemill.traffic.drift.live.windows import LiveWindows, live_series
from casemill.traffic.drift.metrics import drift_metrics
from casemill.traffic.drift.tables.series import (
    ImportPlan,
    all_series,
    arrivals,
    latest_plan,
    plan_of,
)
from casemill_contracts.events.traffic import ImportClosed, ImportRemoved
from casemill_contracts.topics import IMPORTS


class DriftStage(Stage):
    name = "drift"
    consumes = (IMPORTS,)
    tick_seconds = 15.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings = context.settings.drift
        self._metrics = context.shared(drift_metrics)
        self._live = LiveWindows(context)

    def handle(self, events: Sequence[ImportClosed | ImportRemoved]) -> Outcome:
        for event in events:
            if isinstance(event, ImportClosed):
                self._judge(event.closed_at)
            else:
                self._take_back(event)
        self._metrics.count_alerts(self.context)
        return Outcome()

    def _judge(self, closed_at: datetime, previous: datetime | None = None) -> None:
        plan = plan_of(self.context.store, closed_at) or self._plan(closed_at, previous)
        if plan and plan.series:
            series = series_or_new(self.context, plan.series, "import", plan.window_seconds)
            traffic, closer = (
                imports.traffic_of(plan, self._settings.attributes),
                WindowCloser(self.context, series),
            )
            fast = ImportRun(self.context, series, traffic)
            closer.close(traffic, fast)
            fast.finish(closer.series)

    def _take_back(self, event: ImportRemoved) -> None:
        if found := rewinding.begin(self.context, event):
            for plan in found.cut.plans:
                self._judge(plan.closed_at, plan.previous_closed_at)
            rewinding.finish(self.context.store, found)

    def tick(self, tick: Tick) -> Outcome:
        with suppress(Overtaken):  # the next tick judges those windows
            if tick.settled_until and self._live.advance(tick.settled_until):
                self._metrics.show_window(self.context.store, live_series(self.context))
        due = self._live.due
        self._metrics.set_overdue((tick.now - due).total_seconds() if due else 0)
        self._metrics.count_alerts(self.context)
        return Outcome()

    def _plan(self, closed_at: datetime, previous: datetime | None) -> ImportPlan | None:
        store = self.context.store
        previous = previous or (last.closed_at if (last := latest_plan(store)) else EPOCH)
        rows = arrivals(store, previous, closed_at)
        if not rows.requests:
            return None
        earlier = [series for series in all_series(store) if series.origin == "import"]
        plan = imports.plan(rows, (previous, closed_at), earlier, self._settings.window)
        store.insert([plan])
        return plan
