"""Drift's alerts, signals and references."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.drift import (
    Alert,
    AlertAction,
    AlertDecision,
    ImportDrift,
    ListedSeries,
    LiveSource,
    NewPin,
    Pin,
    SignalReading,
    Unpin,
)


class DriftCalls(Calls):
    def alerts(self, *, only_open: bool = False) -> Rows[Alert]:
        return self._rows(Alert, "GET /v1/drift/alerts", query={"only_open": only_open})

    def alert(self, alert_id: str) -> Alert:
        return self._one(Alert, "GET /v1/drift/alerts/{}", alert_id)

    def decide(self, alert_id: str, action: AlertAction, decision: AlertDecision) -> Alert:
        return self._one(Alert, "POST /v1/drift/alerts/{}/{}", alert_id, action, body=decision)

    def series(self) -> Rows[ListedSeries]:
        return self._rows(ListedSeries, "GET /v1/drift/series")

    def sources(self) -> Rows[LiveSource]:
        return self._rows(LiveSource, "GET /v1/drift/sources")

    def signals(self, series: str | None = None) -> Rows[SignalReading]:
        return self._rows(SignalReading, "GET /v1/drift/signals", query={"series": series})

    def pin(self, wanted: NewPin) -> Pin:
        return self._one(Pin, "POST /v1/drift/pin", body=wanted)

    def unpin(self, wanted: Unpin) -> Pin:
        return self._one(Pin, "POST /v1/drift/unpin", body=wanted)

    def latest_import(self) -> ImportDrift | None:
        return self._one(ImportDrift | None, "GET /v1/drift/imports/latest")
