"""The API for alerts, signals and references."""

from fastapi import APIRouter

from casemill.platform.web.auth import TextReader, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.traffic.drift import decisions, pins
from casemill.traffic.drift.evidence.examples import examples_for
from casemill.traffic.drift.live.sources import sources
from casemill.traffic.drift.mutes import editing as mutes
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.tables.alerts import all_alerts, open_alerts
from casemill.traffic.drift.tables.profiles import CellValue, most_moved
from casemill.traffic.drift.tables.series import all_series
from casemill.traffic.drift.views.summary import fast_watch, last_import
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

router = APIRouter(prefix="/v1/drift", tags=["drift"])


@router.get("/alerts")
def list_alerts(caller: Viewer, only_open: bool = False) -> JsonLines[Alert]:
    """Alerts: open ones first, pages before warnings, then the newest first."""
    alerts = (open_alerts if only_open else all_alerts)(caller.context.store)
    return JsonLines[Alert](decisions.alerts_for(caller, alerts))


@router.get("/alerts/{alert_id}")
def read_alert(alert_id: str, caller: Viewer) -> Alert:
    """An alert with its evidence and history."""
    return decisions.alert_for(caller, alert_id)


@router.get("/alerts/{alert_id}/examples")
def list_examples(alert_id: str, caller: Viewer) -> JsonLines[AlertExample]:
    """Up to ten requests that show its present headline. A role that may read text also gets their openings."""
    return JsonLines[AlertExample](
        examples_for(caller, decisions.alert_named(caller.context.store, alert_id))
    )


@router.post("/alerts/{alert_id}/mute")
def mute_alert(alert_id: str, wanted: AlertMute, caller: TextReader) -> list[Mute]:
    """Mute each signal that an alert holds, in the slice in which it moved."""
    return mutes.mute_alert(caller, alert_id, wanted)


@router.post("/alerts/{alert_id}/{action}")
def decide(alert_id: str, action: AlertAction, decision: AlertDecision, caller: TextReader) -> Alert:
    """Acknowledge an alert, resolve it, accept what it found as the new normal, or only add a note."""
    return decisions.decide(caller, alert_id, action, decision)


@router.get("/mutes")
def list_mutes(caller: Viewer, ended: bool = False) -> JsonLines[Mute]:
    """The active mutes, the newest first. With `ended`, also those that are over."""
    return JsonLines[Mute](mutes.mutes_for(caller, ended=ended))


@router.post("/mutes")
def mute(wanted: NewMute, caller: TextReader) -> Mute:
    """Mute a signal, a slice or both for a period. Matching alerts are recorded, and not delivered."""
    return mutes.mute(caller, wanted)


@router.post("/mutes/{mute_id}/end")
def end_mute(mute_id: str, caller: TextReader) -> Mute:
    """End a mute now. An alert that still goes on is then delivered."""
    return mutes.end_mute(caller, mute_id)


@router.get("/series")
def list_series(caller: Viewer) -> JsonLines[ListedSeries]:
    """The series of windows that have been checked, each with its pinned reference if it has one."""
    store = caller.context.store
    return JsonLines[ListedSeries](
        ListedSeries(**dict(series), pin=pins.pin_for(caller, series.series)) for series in all_series(store)
    )


@router.get("/sources")
def list_sources(caller: Viewer) -> JsonLines[LiveSource]:
    """The applications that send live traffic, and whether each is silent, behind or has a wrong clock."""
    return JsonLines[LiveSource](sources(caller.context))


@router.get("/signals")
def list_signals(caller: Viewer, series: str | None = None) -> JsonLines[SignalReading]:
    """Each signal and slice in the last window, beside its reference. A mix shows the category that moved most."""
    store = caller.context.store
    found = pins.series_named(store, series)
    readings = most_moved(store, found.series, found.closed_until - found.width, found.closed_until)
    order = list(SIGNALS)
    readings.sort(key=lambda each: (each.slice, order.index(each.signal)))
    return JsonLines[SignalReading](map(_shown, readings))


def _shown(cell: CellValue) -> SignalReading:
    judged = bool(cell.verdict)
    return SignalReading(
        window_start=cell.window_start,
        signal=cell.signal,
        category=cell.category,
        slice=cell.slice or None,
        value=cell.value,
        expected=cell.expected if judged else None,
        low=cell.low if judged else None,
        high=cell.high if judged else None,
        score=cell.score if judged else None,
        verdict=cell.verdict.name.lower().replace("_", " "),
    )


@router.post("/pin")
def pin_reference(wanted: NewPin, caller: TextReader) -> Pin:
    """Compare later windows with a fixed range of time. A time without a zone is UTC."""
    return pins.pin(caller, wanted.series, (wanted.start, wanted.end), wanted.why)


@router.post("/unpin")
def unpin_reference(wanted: Unpin, caller: TextReader) -> Pin:
    """Go back to a rolling reference."""
    return pins.pin(caller, wanted.series, None, wanted.why)


@router.get("/imports/latest")
def latest_import(caller: Viewer) -> ImportDrift | None:
    """The drift results of the last import that brought new requests."""
    return last_import(caller.context)


@router.get("/fast")
def read_fast_watch(caller: Viewer) -> FastWatch | None:
    """What the fast path is watching. Null until there has been dated traffic."""
    return fast_watch(caller.context)
