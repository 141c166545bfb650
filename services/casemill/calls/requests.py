"""The text-free facts of requests."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.assembly import (
    ImportTotals,
    ListedRequest,
    RequestFilter,
    Selection,
    ShownRequest,
)
from casemill_contracts.api.summary import Differences, Summary, SummaryQuery


class RequestCalls(Calls):
    def list(self, wanted: RequestFilter | None = None) -> Rows[ListedRequest]:
        return self._rows(ListedRequest, "GET /v1/requests", query=wanted)

    def show(self, any_id: str, app: str | None = None) -> ShownRequest:
        return self._one(ShownRequest, "GET /v1/requests/{}", any_id, query={"app": app})

    def summary(self, query: SummaryQuery | None = None) -> Summary:
        return self._one(Summary, "GET /v1/summary", query=query)

    def different(self, selection: Selection) -> Differences:
        return self._one(Differences, "GET /v1/differences", query=selection)

    def imported(self) -> ImportTotals:
        return self._one(ImportTotals, "GET /v1/imports")
