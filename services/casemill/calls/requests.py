"""The text-free facts of requests."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.assembly import ImportTotals, ListedRequest, RequestFilter, ShownRequest


class RequestCalls(Calls):
    def list(self, wanted: RequestFilter | None = None) -> Rows[ListedRequest]:
        return self._rows(ListedRequest, "GET /v1/requests", query=wanted)

    def show(self, any_id: str, app: str | None = None) -> ShownRequest:
        return self._one(ShownRequest, "GET /v1/requests/{}", any_id, query={"app": app})

    def imported(self) -> ImportTotals:
        return self._one(ImportTotals, "GET /v1/imports")
