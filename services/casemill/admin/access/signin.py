"""Signing in to the console, by a link that works once or by a token."""

import re
import threading
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from casemill.platform.stage import Context
from casemill.platform.tables.access import TokenRow
from casemill.platform.web.auth import SESSION_COOKIE, Anyone, refuse_cross_site, tenant_aware
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.tokens import Tokens
from casemill_contracts.api.access import Role

router = APIRouter(include_in_schema=False)

LINK_LIFETIME = timedelta(days=1)
SESSION_LIFETIME = timedelta(days=30)
_redeeming = threading.Lock()


def signin_url(context: Context, own_url: str, name: str, role: Role, tenants: tuple[str, ...] = ()) -> str:
    code = context.shared(Tokens).issue(name, role, kind="link", tenants=tenants, lifetime=LINK_LIFETIME)
    return f"{(context.settings.server.public_url or own_url).rstrip('/')}/signin?code={code}"


def first_signin_url(context: Context, own_url: str) -> str | None:
    """A link for the first administrator, until one has signed in."""
    if context.store.first(TokenRow, "kind = 'session' AND role = 'admin'"):
        return None
    return signin_url(context, own_url, "admin", Role.ADMIN)


@router.get("/signin")
def follow_link(request: Request, code: str = "", next: str = "/") -> Response:
    if not code:
        return page(request, "access/signin.html", next=next, problem=None)
    return _sign_in(request, code, next, "link", "That link was used already or has expired.")


@router.post("/signin")
def submit_token(
    request: Request, token: Annotated[str, Form()], next: Annotated[str, Form()] = "/"
) -> Response:
    refuse_cross_site(request)
    return _sign_in(request, token.strip(), next, "token", "That token is unknown, expired or revoked.")


def _sign_in(request: Request, secret: str, next: str, kind: str, problem: str) -> Response:
    context: Context = request.app.state.context
    tokens = context.shared(Tokens)
    with _redeeming:
        grant = tokens.check(secret)
        if grant is None or grant.kind != kind:
            return page(request, "access/signin.html", status_code=401, next=next, problem=problem)
        if grant.kind == "link":
            tokens.revoke([grant])
    lifetime = SESSION_LIFETIME
    if grant.kind == "token" and grant.expires_at:
        lifetime = min(lifetime, grant.expires_at - context.now())
    response = see_other(next if re.fullmatch(r"(/[\w-]+)+", next) else "/")
    response.set_cookie(
        SESSION_COOKIE,
        tokens.issue(grant.name, grant.role, kind="session", tenants=grant.tenants, lifetime=lifetime),
        max_age=int(lifetime.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=(context.settings.server.public_url or "").startswith("https:"),
    )
    return response


@router.post("/signout")
@tenant_aware
def sign_out(request: Request, caller: Anyone) -> Response:
    tokens = caller.context.shared(Tokens)
    if session := tokens.check(request.cookies.get(SESSION_COOKIE, "")):
        tokens.revoke([session])
    response = see_other("/signin")
    response.delete_cookie(SESSION_COOKIE)
    return response
