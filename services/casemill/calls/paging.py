"""Receivers, deliveries and test alerts."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.paging import AlertDelivery, ListedReceiver, TrialAlert, TrialResult


class PagingCalls(Calls):
    def receivers(self) -> Rows[ListedReceiver]:
        return self._rows(ListedReceiver, "GET /v1/drift/receivers")

    def deliveries(self, alert_id: str) -> Rows[AlertDelivery]:
        return self._rows(AlertDelivery, "GET /v1/drift/alerts/{}/deliveries", alert_id)

    def test(self, wanted: TrialAlert) -> TrialResult:
        return self._one(TrialResult, "POST /v1/drift/receivers/test", body=wanted)
