"""Closes live windows on ticks, and imported ones when their import closes."""

from collections.abc import Sequence
from datetime import datetime

from casemill.platform.db.times import EPOCH, window_start
from casemill.platform.step import Context, Outcome, Step, Tick
from casemill.traffic.assembly.public import watermark
from casemill.traffic.drift import imports
from casemill.traffic.drift.closing import Closer
from casemill.traffic.drift.metrics import DriftMetrics
from casemill.traffic.drift.tables.series import (
    ImportPlan,
    Series,
    all_series,
    arrivals,
    find_series,
    latest_pin,
    latest_plan,
    plan_of,
)
from casemill.traffic.drift.traffic import Traffic
from casemill.traffic.drift.webhook import Webhook
from casemill_contracts.base import Origin
from casemill_contracts.events.traffic import ImportClosed
from casemill_contracts.topics import IMPORTS


class DriftStep(Step):
    name = "drift"
    consumes = (IMPORTS,)
    tick_seconds = 15.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings = context.settings.drift
        self._metrics, self._webhook = DriftMetrics(context.metrics), Webhook(context)
        self._live: Closer | None = None
        self._closed_until: datetime | None = None

    def handle(self, events: Sequence[ImportClosed]) -> Outcome:
        for event in events:
            plan = plan_of(self.context.store, event.closed_at) or self._plan(event.closed_at)
            if plan and plan.series:
                series = self._series(plan.series, "import", plan.window_seconds)
                arrived = plan.previous_closed_at, plan.closed_at
                traffic = Traffic(
                    "import", plan.start, plan.end, series.width, self._settings.attributes, arrived
                )
                Closer(self.context, series).close(traffic)
        self._report()
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        width, grace = self._settings.window, self.context.settings.grace
        due = self._closed_until + width + grace if self._closed_until else EPOCH
        self._metrics.set_overdue((tick.now - due).total_seconds() if self._closed_until else 0)
        if tick.settled_until and tick.settled_until >= due:
            end = window_start(watermark(self.context.store, tick.settled_until, grace), width)
            if self._closed_until is None or end > self._closed_until:
                self._close_live(end)
        self._report()
        return Outcome()

    def _plan(self, closed_at: datetime) -> ImportPlan | None:
        store = self.context.store
        previous = last.closed_at if (last := latest_plan(store)) else EPOCH
        rows = arrivals(store, previous, closed_at)
        if not rows.requests:
            return None
        earlier = [series for series in all_series(store) if series.origin == "import"]
        plan = imports.plan(rows, (previous, closed_at), earlier, self._settings.window)
        store.insert([plan])
        return plan

    def _series(self, name: str, origin: Origin, seconds: int) -> Series:
        new = Series(series=name, origin=origin, window_seconds=seconds, written_at=self.context.now())
        return find_series(self.context.store, name) or new

    def _close_live(self, end: datetime) -> None:
        store, seconds = self.context.store, int(self._settings.window.total_seconds())
        series = self._series(f"live-{seconds}s", "live", seconds)
        pin = latest_pin(store, series.series)
        closer, self._live = self._live, None
        if (
            not closer
            or closer.series.windows != series.windows
            or closer.pinned != (pin.range if pin else None)
        ):
            closer = Closer(self.context, series)
        closer.close(Traffic("live", series.closed_until, end, series.width, self._settings.attributes))
        # Until there has been traffic nothing is closed, so a first backfill is judged as it comes.
        self._live, self._closed_until = closer, end if closer.series.windows else None
        self._metrics.set_overdue(0)
        self._metrics.show_window(store, closer.series)

    def _report(self) -> None:
        self._metrics.count_alerts(self.context.store)
        self._webhook.deliver()
