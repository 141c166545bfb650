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
    return JsonLines[SliceQuality](quality(caller.context, query))
