"""The API behind `casemill doctor`."""

from fastapi import APIRouter

from casemill.admin.doctor.checks import findings
from casemill.platform.web.auth import Admin
from casemill.platform.web.responses import JsonLines
from casemill_contracts.api.operations import Finding

router = APIRouter(prefix="/v1", tags=["operations"])


@router.get("/doctor")
def doctor(caller: Admin) -> JsonLines[Finding]:
    """Check connections, topics, retention, models and the sandbox, as this process sees them."""
    return JsonLines[Finding](findings(caller.context))
