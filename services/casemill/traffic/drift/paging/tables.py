"""What the webhook has been told."""

from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.traffic.drift.tables.alerts import OPEN, alerts_where
from casemill_contracts.api.drift import Alert
from casemill_contracts.columns import Dimension


class Delivered(Row):
    """The webhook has accepted the news that an alert is in a state."""

    table = Table(
        "alert_deliveries",
        owner="drift",
        order_by="alert_id, state",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    alert_id: str
    state: Dimension
    at: datetime


def undelivered(store: Store) -> list[Alert]:
    """Alerts that fire and have not said so, and ended ones whose firing was the last news of them."""
    firing = """SELECT alert_id FROM alert_deliveries GROUP BY alert_id
        HAVING countIf(state IN ('resolved', 'accepted')) = 0"""
    alerts = alerts_where(store, f"{OPEN} OR alert_id IN ({firing})")
    sent = store.among(Delivered, "alert_id", (alert.alert_id for alert in alerts))
    told = {(each.alert_id, each.state) for each in sent}
    return [a for a in alerts if a.state != "acknowledged" and (a.alert_id, a.state) not in told]
