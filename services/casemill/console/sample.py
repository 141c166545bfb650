"""A sample's page: its text and feedback, why it was drawn, and its label."""

from fastapi import APIRouter, Request, Response

from casemill.lib.errors import NotFound
from casemill.platform.web.auth import TextReader, tenant_aware
from casemill.platform.web.pages import page
from casemill.review.labeling.public import accepted_labels
from casemill.review.sampling.public import listed_draws
from casemill.traffic.assembly.public import shown_feedback
from casemill.traffic.redaction.public import READABLE, SampleRow
from casemill_contracts.api.sampling import DrawFilter
from casemill_contracts.dimensions import FIELDS

router = APIRouter(include_in_schema=False)


@router.get("/samples/{sample_id}")
@tenant_aware
def sample_page(request: Request, sample_id: str, caller: TextReader) -> Response:
    store = caller.context.store
    draws = list(listed_draws(caller.context, DrawFilter(sample_id=sample_id)))
    sample = store.first(SampleRow, f"sample_id = {{id:String}} AND {READABLE}", id=sample_id)
    if not (draws or sample):
        raise NotFound("No sample has this id. It may have been erased.")
    if sample:
        caller.audit("sample.read", [sample_id])
    accepted = accepted_labels(store, [sample_id]).get(sample_id) if sample else None
    return page(
        request,
        "console/sample.html",
        sample=sample,
        draws=draws,
        accepted=accepted,
        feedback=shown_feedback(caller, sample) if sample else [],
        dimensions=FIELDS,
    )
