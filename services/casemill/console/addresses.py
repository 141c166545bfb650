"""Keeps personal values out of the address of a page that shows a selection."""

from fastapi import Request, Response

from casemill.platform.stage import Context
from casemill.platform.web.addresses import here
from casemill.platform.web.pages import see_other
from casemill.traffic.assembly.public import without_personal_values
from casemill_contracts.api.assembly import Selection


def without_personal_query(request: Request, context: Context, selection: Selection) -> Response | None:
    """A redirect to the same view under a safe address, if this one is not."""
    if (safe := without_personal_values(context, selection)) == selection:
        return None
    return see_other(
        here(request, **{name: safe.query().get(name) for name in ("where", "search", "session", "user")})
    )
