"""Drift's alerts, signals and references."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.drift import (
    Alert,
    AlertAction,
    AlertDecision,
    AlertExample,
    AlertMute,
    FastWatch,
    ImportDrift,
    ListedSeries,
    LiveSource,
    Mute,
    NewMute,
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

    def note(self, alert_id: str, text: str) -> Alert:
        return self.decide(alert_id, "note", AlertDecision(why=text))

    def examples(self, alert_id: str) -> Rows[AlertExample]:
        return self._rows(AlertExample, "GET /v1/drift/alerts/{}/examples", alert_id)

    def mute(self, wanted: NewMute) -> Mute:
        return self._one(Mute, "POST /v1/drift/mutes", body=wanted)

    def mute_alert(self, alert_id: str, wanted: AlertMute) -> list[Mute]:
        return self._one(list[Mute], "POST /v1/drift/alerts/{}/mute", alert_id, body=wanted)

    def mutes(self, *, ended: bool = False) -> Rows[Mute]:
        return self._rows(Mute, "GET /v1/drift/mutes", query={"ended": ended})

    def end_mute(self, mute_id: str) -> Mute:
        return self._one(Mute, "POST /v1/drift/mutes/{}/end", mute_id)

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

    def fast_watch(self) -> FastWatch | None:
        return self._one(FastWatch | None, "GET /v1/drift/fast")

    def latest_import(self) -> ImportDrift | None:
        return self._one(ImportDrift | None, "GET /v1/drift/imports/latest")
