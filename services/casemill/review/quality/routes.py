"""The API for the quality estimate."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.platform.web.auth import Viewer, tenant_aware
from casemill.platform.web.responses import JsonLines
from casemill.review.quality.rates import quality
from casemill_contracts.api.quality import QualityQuery, SliceQuality

router = APIRouter(prefix="/v1", tags=["sampling"])


@router.get("/quality")
@tenant_aware
def quality_rows(query: Annotated[QualityQuery, Query()], caller: Viewer) -> JsonLines[SliceQuality]:
    """The weighted pass rate with its 95% interval. The first row, whose `slice` is null, is all traffic."""
    context = caller.context
    if context.tenants:  # frames span tenants, so a tenant's rate is its slice of the whole estimate
        rows = quality(
            context.store.unfiltered, query.model_copy(update={"by": ("tenant",), "slices": 2**31})
        )
        if own := [row for row in rows if row.value in context.stored_tenants]:
            return JsonLines[SliceQuality](own)
    return JsonLines[SliceQuality](quality(context.store, query))
