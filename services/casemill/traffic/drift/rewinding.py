"""Takes series back to where they stood before an import that was undone."""

from datetime import datetime
from itertools import product
from typing import NamedTuple

from casemill.platform.db.mutations import delete_keys, mutate
from casemill.platform.db.store import Store
from casemill.platform.db.times import EPOCH, MOMENT
from casemill.platform.stage import Context
from casemill.traffic.drift.imports import traffic_of
from casemill.traffic.drift.tables.alerts import AlertChangeRow, AlertRow
from casemill.traffic.drift.tables.fast import watched
from casemill.traffic.drift.tables.profiles import volumes
from casemill.traffic.drift.tables.rewinds import Cut, Rewind
from casemill.traffic.drift.tables.series import ImportPlan, PinRow, Series, find_series
from casemill.traffic.drift.traffic import requests_by_window
from casemill_contracts.events.traffic import ImportRemoved


class Lost(NamedTuple):
    alert_ids: list[str]
    decisions: int
    pins: int


def lost_with(store: Store, arrived: tuple[datetime, datetime]) -> Lost:
    """The most that goes with the requests of that time. An alert that is found again keeps its decisions."""
    cut = _cut(store, arrived)
    changes = store.among(AlertChangeRow, "alert_id", cut.alert_ids)
    pins = store.among(PinRow, "series", (each.series for each in cut.series if not each.windows))
    return Lost(cut.alert_ids, sum(each.window_end is None for each in changes), len(pins))


def _cut(store: Store, arrived: tuple[datetime, datetime]) -> Cut:
    plans, cut = store.where(ImportPlan, "1 ORDER BY closed_at"), Cut()
    for plan in plans:
        touched = plan.previous_closed_at < arrived[1] and arrived[0] <= plan.closed_at
        continues = any(plan.series == each.series for each in cut.series)
        if touched and not continues and (series := find_series(store, plan.series)):
            before = [
                each for each in plans if each.series == plan.series and each.closed_at < plan.closed_at
            ]
            kept = _as_after(store, series, before)
            gone = _raised_after(store, kept, plan.previous_closed_at)
            incidents = tuple(each for each in kept.incidents if each.alert_id not in gone)
            cut.series.append(kept.model_copy(update={"incidents": incidents}))
            cut.alert_ids += gone
        if touched or continues:
            cut.plans.append(plan)
    return cut


def _raised_after(store: Store, kept: Series, closed_by: datetime) -> list[str]:
    """The fast path stops where a file does, which can be in the middle of its last window."""
    fast = watched(store, kept.series, closed_by)
    return [
        each.alert_id
        for each in store.among(AlertRow, "series", [kept.series])
        if (
            each.window_start > fast.judged_until
            if fast and each.found_by == "fast"
            else each.window_start >= kept.closed_until
        )
    ]


def _as_after(store: Store, series: Series, plans: list[ImportPlan]) -> Series:
    """Their windows are kept rather than judged again, since their text may have expired."""
    starts = (start for plan in plans for start in requests_by_window(store, traffic_of(plan)))
    end = max((start + series.width for start in starts), default=EPOCH)
    windows = len(volumes(store, series.series, EPOCH, end))
    incidents = [each.model_copy() for each in series.incidents if each.window_start < end]
    changes = store.among(AlertChangeRow, "alert_id", (each.alert_id for each in incidents))
    paged = {each.alert_id for each in changes if each.state == "page" and (each.window_end or end) <= end}
    for incident in incidents:
        incident.paged = incident.alert_id in paged
        if incident.ended is not None and incident.ended >= windows:
            incident.ended = windows - 1 if incident.accepted else None
        if incident.ended is None:  # what people and the fast path have said is heard again
            incident.resolved_at, incident.held = None, False
    kept = {"closed_until": end, "windows": windows, "idle_windows": 0, "incidents": tuple(incidents)}
    return series.model_copy(update=kept)


def begin(context: Context, event: ImportRemoved) -> Rewind | None:
    """Delete the windows from the import's first on, with their alerts. Doing it again changes nothing."""
    store = context.store
    if event.arrived is None:
        return None
    rewind = store.first(Rewind, "undo_id = {id:String}", id=event.undo_id)
    if rewind is None:
        rewind = Rewind(undo_id=event.undo_id, cut=_cut(store, event.arrived), at=context.now())
        store.insert([rewind])
    if not rewind.made:
        _delete_alerts(store, rewind.cut.alert_ids)
        for plan, table in product(rewind.cut.plans, ("drift_imports", "drift_fast")):
            mutate(store, table, f"DELETE WHERE closed_at = {{at:{MOMENT}}}", at=plan.closed_at)
        for series in rewind.cut.series:
            _shorten(store, series)
        store.insert([rewind.model_copy(update={"made": True})])
    return rewind


def _delete_alerts(store: Store, alert_ids: list[str]) -> None:
    """Paging finds them gone, and tells their receivers that they are over."""
    delete_keys(store, "alerts", "alert_id", alert_ids)
    delete_keys(store, "alert_changes", "if(window_end IS NULL, '', alert_id)", alert_ids)


def _shorten(store: Store, series: Series) -> None:
    own, after = {"name": series.series, "end": series.closed_until}, f"{{end:{MOMENT}}}"
    mutate(
        store, "drift_profiles", f"DELETE WHERE series = {{name:String}} AND window_start >= {after}", **own
    )
    if ids := [each.alert_id for each in series.incidents]:
        fast = watched(store, series.series)
        later = f"""DELETE WHERE alert_id IN {{ids:Array(String)}} AND (window_end > {after} OR
            window_end > {{fast:{MOMENT}}} AND toUnixTimestamp64Second(window_end) % {series.window_seconds:d} != 0)"""
        end = series.closed_until
        mutate(store, "alert_changes", later, ids=ids, end=end, fast=fast.judged_until if fast else end)
    delete_keys(store, "drift_series", "series", [series.series])
    store.insert([series] if series.windows else [])


def finish(store: Store, rewind: Rewind) -> None:
    """Delete what people decided about alerts and series that judging again did not bring back."""
    cut = rewind.cut
    gone = set(cut.alert_ids) - {each.alert_id for each in store.among(AlertRow, "alert_id", cut.alert_ids)}
    delete_keys(store, "alert_changes", "alert_id", gone)
    ended = (each.series for each in cut.series if not find_series(store, each.series))
    delete_keys(store, "drift_pins", "series", ended)
    # A redelivery then finds nothing to judge, whatever has been imported or undone since.
    store.insert([rewind.model_copy(update={"cut": Cut(), "made": True})])
