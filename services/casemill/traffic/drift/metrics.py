"""Drift for Prometheus. `/metrics` needs no token, so no slice, category or word is a label."""

from collections import Counter

from prometheus_client import CollectorRegistry, Gauge

from casemill.platform.db.store import Store
from casemill.platform.stage import Context
from casemill.traffic.drift.mutes.matching import with_mutes
from casemill.traffic.drift.signals import SIGNALS, Cell
from casemill.traffic.drift.tables.alerts import open_alerts
from casemill.traffic.drift.tables.profiles import Verdict, readings
from casemill.traffic.drift.tables.series import Series


class DriftMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"casemill_drift_{name}", text, labels, registry=registry)

        self._open = gauge("open_alerts", "Alerts that are open.", "signal", "state", "origin")
        self._value = gauge("value", "A signal over all live traffic in the last window.", "signal")
        self._expected = gauge("expected", "What the reference expected of it.", "signal")
        self._overdue = gauge("overdue_seconds", "How long ago the next live window should have closed.")
        self._labels: set[tuple[str, str, str]] = {(name, "page", "live") for name in SIGNALS}

    def count_alerts(self, context: Context) -> None:
        """A muted alert is in a state of its own, on which no rule fires."""
        counts = Counter[tuple[str, str, str]](
            (alert.signal, "muted" if alert.muted else alert.state, alert.origin)
            for alert in with_mutes(context, open_alerts(context.store))
        )
        self._labels = self._labels | set(counts)  # a new set, since both paths call this
        for labels in self._labels:
            self._open.labels(*labels).set(counts[labels])

    def set_overdue(self, seconds: float) -> None:
        self._overdue.set(max(seconds, 0))

    def show_window(self, store: Store, series: Series) -> None:
        cells = [Cell(name) for name in SIGNALS]
        last = readings(store, series.series, series.closed_until - series.width, series.closed_until, cells)
        self._value.clear()
        self._expected.clear()
        for reading in last:
            self._value.labels(reading.signal).set(reading.value)
            if reading.verdict > Verdict.TOO_LITTLE_DATA:
                self._expected.labels(reading.signal).set(reading.expected)


def drift_metrics(context: Context) -> DriftMetrics:
    """For `context.shared`, since both paths report."""
    return DriftMetrics(context.metrics)
