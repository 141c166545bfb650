"""Signing in to the console, by a link that works once or by a token."""

import threading
from datetime import timedelta
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, Request, Response

from casemill.admin.access.holders import takes_last_admin, working
from casemill.platform.stage import Context
from casemill.platform.tables.access import TokenRow
from casemill.platform.web.addresses import local
from casemill.platform.web.auth import SESSION_COOKIE, Anyone, refuse_cross_site, tenant_aware
from casemill.platform.web.issued import over_https, server_url
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.tokens import Tokens
from casemill_contracts.api.access import Role

router = APIRouter(include_in_schema=False)

LINK_LIFETIME = timedelta(days=1)
SESSION_LIFETIME = timedelta(days=30)
_SPENT = "That link was used already or has expired."
_WANTED, _MAX_WANTED = "casemill_wanted", 1300
_redeeming = threading.Lock()


def signin_url(context: Context, own_url: str, name: str, role: Role, tenants: tuple[str, ...] = ()) -> str:
    code = context.shared(Tokens).issue(name, role, kind="link", tenants=tenants, lifetime=LINK_LIFETIME)
    return f"{server_url(context, own_url)}/signin?code={code}"


def first_signin_url(context: Context, own_url: str) -> str | None:
    """A link for the first administrator, until one has signed in."""
    if context.store.first(TokenRow, "kind = 'session' AND role = 'admin'"):
        return None
    return signin_url(context, own_url, "admin", Role.ADMIN)


@router.get("/signin")
def signin_page(request: Request, code: str = "", next: str = "") -> Response:
    """Fetching a link does not spend it, since a chat or a mail scanner does that before its reader can."""
    if not code:
        response = _form(request, next)
        if local(next) and len(next) <= _MAX_WANTED:  # for a link that is then opened in another tab
            response.set_cookie(_WANTED, quote(next, safe=""), max_age=3600, path="/signin", httponly=True)
        return response
    link = request.app.state.context.shared(Tokens).check(code)
    if link is None or link.kind != "link":
        return _form(request, next, _SPENT)
    next = next or unquote(request.cookies.get(_WANTED, ""))
    return page(request, "access/signin.html", next=next, problem=None, link=link, code=code)


@router.post("/signin")
def sign_in(
    request: Request,
    token: Annotated[str, Form()] = "",
    code: Annotated[str, Form()] = "",
    next: Annotated[str, Form()] = "/",
) -> Response:
    refuse_cross_site(request)
    if code:
        return _sign_in(request, code, next, "link", _SPENT)
    return _sign_in(request, token.strip(), next, "token", "That token is unknown, expired or revoked.")


def _form(request: Request, next: str, problem: str | None = None) -> Response:
    return page(request, "access/signin.html", 401 if problem else 200, next=next, problem=problem, link=None)


def _sign_in(request: Request, secret: str, next: str, kind: str, problem: str) -> Response:
    context: Context = request.app.state.context
    tokens = context.shared(Tokens)
    with _redeeming:
        grant = tokens.check(secret)
        if grant is None or grant.kind != kind:
            return _form(request, next, problem)
        if grant.kind == "link":
            tokens.revoke([grant])
    lifetime = SESSION_LIFETIME
    if grant.kind == "token" and grant.expires_at:
        lifetime = min(lifetime, grant.expires_at - context.now())
    response = see_other(local(next) or "/")
    response.set_cookie(
        SESSION_COOKIE,
        tokens.issue(grant.name, grant.role, kind="session", tenants=grant.tenants, lifetime=lifetime),
        max_age=int(lifetime.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=over_https(context),
    )
    response.delete_cookie(_WANTED, path="/signin")
    return response


@router.post("/signout")
@tenant_aware
def sign_out(request: Request, caller: Anyone, anyway: Annotated[bool, Form()] = False) -> Response:
    tokens = caller.context.shared(Tokens)
    if session := tokens.check(request.cookies.get(SESSION_COOKIE, "")):
        rows = working(caller.context) if caller.may() and not anyway else []
        if takes_last_admin(rows, lambda row: row.token_hash == session.token_hash):
            return page(request, "access/last_admin.html", status_code=409)
        tokens.revoke([session])
    response = see_other("/signin")
    response.delete_cookie(SESSION_COOKIE)
    return response
