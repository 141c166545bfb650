"""Requests by the minute, and alerts about them as either path would hand them over."""

from datetime import UTC, datetime, timedelta
from itertools import count

from casemill.traffic.drift.alerting import AlertWriter
from casemill.traffic.drift.explanation import Evidence
from casemill.traffic.drift.hourly.closing import series_or_new
from casemill.traffic.drift.signals import Cell
from casemill.traffic.drift.tables.alerts import find_alert
from casemill.traffic.drift.traffic import Traffic
from casemill_contracts.api.drift import SignalLevel
from tests.support.rows import conversation_row, request_row

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


class Scene:
    """Times are minutes after an onset that was ten minutes ago."""

    def __init__(self, casemill):
        self.casemill, self.context = casemill, casemill.application.context
        self.onset, self._ids = datetime.now(UTC).replace(microsecond=0) - 10 * MINUTE, count()

    def at(self, minute):
        return self.onset + minute * MINUTE

    def send(self, start, end, total, *, text=False, **fields):
        """Evenly spread, in sessions of two. A field may be a function of the request's number."""
        rows, batch = [], next(self._ids)
        for n in range(total):
            at = self.at(start + (end - start) * (n + 0.5) / total)
            own = {name: value(n) if callable(value) else value for name, value in fields.items()}
            usual = {"started_at": at, "arrived_at": at + MINUTE / 60, "session_id": f"s{batch}-{n // 2}"}
            rows.append(request_row(f"r{batch}-{n}", **usual | own))
        self.casemill.store.insert([*rows, *(map(conversation_row, rows) if text else ())])
        return rows

    def writer(self, origin="live", **traffic):
        series = series_or_new(self.context, "live-3600s" if origin == "live" else "import-1", origin, 3600)
        return AlertWriter(self.context, series, Traffic(origin, self.onset, self.onset, HOUR, **traffic))

    def describe(self, writer, name, signal, slice_="", levels=(0.01, 0.5), until=10, category="", **more):
        before, after = (
            SignalLevel(value=each, low=0.8 * each, high=1.2 * each, count=100) for each in levels
        )
        evidence = Evidence(
            cell=Cell(signal, category, slice_),
            before=before,
            after=after,
            start=self.onset,
            end=self.at(until),
            **{"path": "fast"} | more,
        )
        writer.describe(name, evidence, began_at=self.onset, raised_at=self.at(2))

    def alert(self, signal="error", slice_="", *, name=None, state="page", traffic=(), **evidence):
        name, writer = name or f"alr_{next(self._ids):020}", self.writer(**dict(traffic))
        self.describe(writer, name, signal, slice_, **evidence)
        if state:
            writer.change(name, state, "Far beyond chance", self.at(evidence.get("until", 2)))
        self.context.pipeline.commit("drift", writer.outcome())
        self.casemill.settle()
        return find_alert(self.casemill.store, name)


def every(nth, value, otherwise=None):
    return lambda n: otherwise if n % nth else value
