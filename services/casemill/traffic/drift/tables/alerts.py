"""Drift alerts: the evidence that the drift step found, and an append-only log of each alert's life."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Dimension, Retention, Row, Table
from casemill_contracts.base import Origin
from casemill_contracts.estimate import Estimate

Severity = Literal["warn", "page"]
State = Literal["warn", "page", "acknowledged", "resolved", "accepted"]

OPEN = "alert_id NOT IN (SELECT alert_id FROM alert_changes WHERE state IN ('resolved', 'accepted'))"


@dataclass(frozen=True)
class Level(Estimate):
    """A signal's value with its 95% interval, and how many observations it rests on."""

    count: int


class Moved(BaseModel):
    """Something else that moved in the same incident."""

    signal: str
    category: str
    slice: str | None
    before: float
    after: float


class AlertRow(Row):
    """The latest evidence on one incident. It holds aggregates only."""

    table = Table(
        "alerts",
        owner="drift",
        order_by="alert_id",
        keep_highest="judged_until",
        retention=(Retention(TEXT_FREE_DAYS, "written_at"),),
        erase_by=(),
    )
    alert_id: str
    series: Dimension
    origin: Origin
    window_start: datetime
    """The window that raised it."""
    began_at: datetime
    """The window in which the change most likely began."""
    judged_until: datetime
    signal: Dimension
    category: str = ""
    """The language, tool or finish reason whose share moved."""
    slice: str | None = None
    """The narrowest slice that explains it, as `dimension=value`. Null is all traffic."""
    overlaps: tuple[str, ...] = ()
    """Slices of other dimensions in which the move is concentrated too."""
    cause: Literal["within", "mix"] = "within"
    """Whether the slice itself changed, or only its share of the traffic did."""
    summary: str
    before: Level
    after: Level
    new_versions: tuple[str, ...] = ()
    """Models and prompt versions that first appeared when it began."""
    words: tuple[str, ...] = ()
    """For a topic, words that many sessions share."""
    also: tuple[Moved, ...] = ()
    written_at: datetime


class AlertChange(Row):
    """One step in an alert's life, with who took it and why."""

    table = Table(
        "alert_changes",
        owner="drift",
        order_by="alert_id, state, severity",
        keep_earliest="at",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    alert_id: str
    state: State
    severity: Severity = "warn"
    """For an acknowledgement, of what: a warning and its page are acknowledged apart."""
    by: str
    why: str
    window_end: datetime | None = None
    """The end of the window that decided it. Null when a person did."""
    at: datetime


class Alert(AlertRow):
    """An alert with its life so far."""

    severity: Severity
    state: State
    history: tuple[AlertChange, ...]

    @property
    def is_open(self) -> bool:
        return self.state not in ("resolved", "accepted")


def _with_life(row: AlertRow, history: list[AlertChange]) -> Alert:
    reached = {change.state for change in history}
    severity: Severity = "page" if "page" in reached else "warn"
    ends: tuple[State, ...] = ("accepted", "resolved")
    # The latest change counts, so a page is news even if its warning was acknowledged.
    state = next((state for state in ends if state in reached), history[-1].state if history else severity)
    return Alert(**dict(row), severity=severity, state=state, history=tuple(history))


def alerts_where(store: Store, condition: str, **parameters: object) -> list[Alert]:
    rows = store.where(AlertRow, condition, **parameters)
    histories = defaultdict(list)
    changes = store.among(AlertChange, "alert_id", (row.alert_id for row in rows))
    for change in sorted(changes, key=lambda change: (change.at, change.window_end or change.at)):
        histories[change.alert_id].append(change)
    alerts = (_with_life(row, histories[row.alert_id]) for row in rows)
    return sorted(alerts, key=lambda a: (not a.is_open, a.severity != "page", -a.window_start.timestamp()))


def all_alerts(store: Store, limit: int = 1_000_000) -> list[Alert]:
    """Open ones first, pages before warnings, then the newest first."""
    return alerts_where(store, f"1 ORDER BY ({OPEN}) DESC, window_start DESC LIMIT {limit:d}")


def find_alert(store: Store, alert_id: str) -> Alert | None:
    return next(iter(alerts_where(store, "alert_id = {id:String}", id=alert_id)), None)


def open_alerts(store: Store) -> list[Alert]:
    return alerts_where(store, OPEN)


def open_pages(store: Store) -> list[Alert]:
    """Confirmed incidents that have neither ended nor been accepted. Acknowledging does not close one."""
    return [alert for alert in open_alerts(store) if alert.severity == "page"]
