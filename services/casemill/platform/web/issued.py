"""A new token or sign-in link is shown once, on the page after its form, so reloading cannot issue another.

It travels there in a cookie that the page deletes. So it is in no address, and no process has to keep it.
"""

from typing import NamedTuple

from fastapi import Request, Response

from casemill.platform.stage import Context
from casemill.platform.tables.access import TokenRow
from casemill.platform.web.auth import Caller
from casemill.platform.web.tokens import Tokens

ISSUED_COOKIE = "casemill_issued"


class Issued(NamedTuple):
    secret: str
    grant: TokenRow
    server: str


def over_https(context: Context) -> bool:
    return (context.settings.server.public_url or "").startswith("https:")


def server_url(context: Context, own_url: str) -> str:
    return (context.settings.server.public_url or own_url).rstrip("/")


def show_once(context: Context, response: Response, secret: str) -> Response:
    response.set_cookie(
        ISSUED_COOKIE, secret, max_age=60, httponly=True, samesite="strict", secure=over_https(context)
    )
    return response


def just_issued(request: Request, caller: Caller | None) -> Issued | None:
    """A page that refreshes itself in another tab must not take it."""
    if not (secret := request.cookies.get(ISSUED_COOKIE)) or "x-refresh" in request.headers:
        return None
    if not (caller and caller.may() and (grant := caller.context.shared(Tokens).check(secret))):
        return None
    return Issued(secret, grant, server_url(caller.context, str(request.base_url)))
