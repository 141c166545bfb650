"""Requests and sessions: their facts, their text, and acting on them."""

from collections.abc import Iterator

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.actions import ActionOutcome, RequestAction
from casemill_contracts.api.assembly import (
    ImportTotals,
    ListedRequest,
    ListingFormat,
    RequestFilter,
    Selection,
    ShownRequest,
)
from casemill_contracts.api.sessions import ListedSession, SessionRanking
from casemill_contracts.api.summary import Differences, Summary, SummaryQuery
from casemill_contracts.api.texts import RequestText


class RequestCalls(Calls):
    def list(self, wanted: RequestFilter | None = None) -> Rows[ListedRequest]:
        """A filter goes in the body, since a proxy may log an address that holds a phrase or a user's id."""
        if wanted is None:
            return self._rows(ListedRequest, "GET /v1/requests")
        return self._rows(ListedRequest, "POST /v1/requests/search", body=wanted)

    def export(self, wanted: RequestFilter, format_: ListingFormat) -> Iterator[bytes]:
        body = wanted.model_dump(mode="json", exclude_unset=True) | {"format": format_}
        return self._file("POST /v1/requests/search", body=body)

    def show(self, any_id: str, app: str | None = None) -> ShownRequest:
        return self._one(ShownRequest, "GET /v1/requests/{}", any_id, query={"app": app})

    def text(self, any_id: str, app: str | None = None, step: int | None = None) -> RequestText:
        return self._one(RequestText, "GET /v1/texts/{}", any_id, query={"app": app, "step": step})

    def act(self, wanted: RequestAction) -> ActionOutcome:
        return self._one(ActionOutcome, "POST /v1/request-actions", body=wanted)

    def sessions(self, wanted: SessionRanking | None = None) -> Rows[ListedSession]:
        return self._rows(ListedSession, "GET /v1/sessions", query=wanted)

    def summary(self, query: SummaryQuery | None = None) -> Summary:
        return self._one(Summary, "GET /v1/summary", query=query)

    def different(self, selection: Selection) -> Differences:
        return self._one(Differences, "GET /v1/differences", query=selection)

    def imported(self) -> ImportTotals:
        return self._one(ImportTotals, "GET /v1/imports")
