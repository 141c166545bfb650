"""The API for comparisons."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.platform.web.auth import Viewer, tenant_aware
from casemill.review.compare.different import differences
from casemill.review.compare.summary import summary
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.summary import Differences, Summary, SummaryQuery

router = APIRouter(prefix="/v1", tags=["traffic"])


@router.get("/summary")
@tenant_aware
def summarize_requests(query: Annotated[SummaryQuery, Query()], caller: Viewer) -> Summary:
    """A selection's errors, latency, tokens, cost, feedback and pass rate, by a dimension or around a moment."""
    return summary(caller, query)


@router.get("/differences")
@tenant_aware
def find_differences(selection: Annotated[Selection, Query()], caller: Viewer) -> Differences:
    """The values on which a selection departs from the rest of its range and application, the strongest first."""
    return differences(caller, selection)
