"""Drift alerts: the evidence that the drift step found, and an append-only log of each alert's life."""

from collections import defaultdict

from pydantic import ValidationInfo, field_validator

from casemill.platform.db.hashes import Hashed
from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.traffic.drift.evidence.filters import compare_path, filter_of, requests_path
from casemill_contracts.api.drift import Alert, AlertChange, AlertEvidence, AlertState, Severity

OPEN = "alert_id NOT IN (SELECT alert_id FROM alert_changes WHERE state IN ('resolved', 'accepted'))"


class AlertRow(Row, AlertEvidence):
    """The latest evidence on one incident. It holds aggregates only."""

    table = Table(
        "alerts",
        owner="drift",
        order_by="alert_id",
        keep_highest="judged_until",
        retention=(Retention(TEXT_FREE_DAYS, "written_at"),),
        erase_by=(),
    )

    @field_validator("found_by", "rose", mode="before")
    @classmethod
    def _empty_in_format_1(cls, stored: object, field: ValidationInfo) -> object:
        return stored or cls.model_fields[str(field.field_name)].default


ALERTS = Hashed(AlertRow, "alr_", "alert_id")


class AlertChangeRow(Row, AlertChange):
    """One step in an alert's life, with who took it and why."""

    table = Table(
        "alert_changes",
        owner="drift",
        order_by="alert_id, state, severity, entry",
        primary_key="alert_id, state, severity",
        keep_earliest="at",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    entry: int = 0
    """It keeps a step apart from others like it. For a person's, it grows with time."""


def _with_life(row: AlertRow, history: list[AlertChangeRow]) -> Alert:
    reached = {change.state for change in history}
    severity: Severity = "page" if "page" in reached else "warn"
    # A page is news even if its warning was acknowledged, whichever was written last.
    if not any((change.state, change.severity) == ("acknowledged", severity) for change in history):
        reached.discard("acknowledged")
    by_rank: tuple[AlertState, ...] = ("accepted", "resolved", "acknowledged")
    state = next((state for state in by_rank if state in reached), severity)
    # An alert of format 1 has neither a filter nor the time at which it was last seen.
    found = row.filter or filter_of(row)
    return Alert(
        **dict(row) | {"filter": found, "last_seen_at": row.last_seen_at or row.judged_until},
        severity=severity,
        state=state,
        history=tuple(history),
        requests_path=requests_path(row, found),
        compare_path=compare_path(found),
    )


def alerts_where(store: Store, condition: str, **parameters: object) -> list[Alert]:
    rows = store.where(AlertRow, condition, **parameters)
    histories = defaultdict(list)
    changes = store.among(AlertChangeRow, "alert_id", (row.alert_id for row in rows))
    for change in sorted(
        changes, key=lambda change: (change.at, change.window_end or change.at, change.entry)
    ):
        histories[change.alert_id].append(change)
    alerts = (_with_life(row, histories[row.alert_id]) for row in rows)
    return sorted(alerts, key=lambda a: (not a.is_open, a.severity != "page", -a.window_start.timestamp()))


def all_alerts(store: Store) -> list[Alert]:
    """Open ones first, pages before warnings, then the newest first."""
    return alerts_where(store, "1")


def find_alert(store: Store, alert_id: str) -> Alert | None:
    return next(iter(alerts_where(store, "alert_id = {id:String}", id=alert_id)), None)


def open_alerts(store: Store) -> list[Alert]:
    return alerts_where(store, OPEN)


def open_pages(store: Store) -> list[Alert]:
    """Confirmed incidents that have neither ended nor been accepted. Acknowledging does not close one."""
    return [alert for alert in open_alerts(store) if alert.severity == "page"]
