"""The API for receivers, deliveries and test alerts."""

from fastapi import APIRouter

from casemill.platform.web.auth import Admin, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.traffic.drift.decisions import alert_named
from casemill.traffic.drift.paging.status import deliveries, listed_receivers
from casemill.traffic.drift.paging.trial import send_test
from casemill_contracts.api.paging import AlertDelivery, ListedReceiver, TrialAlert, TrialResult

router = APIRouter(prefix="/v1/drift", tags=["drift"])


@router.get("/receivers")
def list_receivers(caller: Viewer) -> JsonLines[ListedReceiver]:
    """Which receivers get which alerts, and whether delivery works. Addresses are not shown."""
    return JsonLines[ListedReceiver](listed_receivers(caller.context))


@router.post("/receivers/test")
def send_test_alert(wanted: TrialAlert, caller: Admin) -> TrialResult:
    """Send a test alert through the routes, end it, and report the result for each receiver."""
    return TrialResult(deliveries=tuple(send_test(caller, wanted)))


@router.get("/alerts/{alert_id}/deliveries")
def list_deliveries(alert_id: str, caller: Viewer) -> JsonLines[AlertDelivery]:
    """An alert's notifications: which were sent when, and which are waiting."""
    store = caller.context.store
    return JsonLines[AlertDelivery](deliveries(store, alert_named(store, alert_id).alert_id))
