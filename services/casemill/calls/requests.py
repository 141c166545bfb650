"""The text-free facts of requests."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.assembly import ImportTotals, ListedRequest, RequestFilter


class RequestCalls(Calls):
    def list(self, wanted: RequestFilter | None = None) -> Rows[ListedRequest]:
        return self._rows(ListedRequest, "GET /v1/requests", query=wanted)

    def imported(self) -> ImportTotals:
        return self._one(ImportTotals, "GET /v1/imports")
