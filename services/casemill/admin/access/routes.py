"""The API for tokens and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from casemill.admin.access.holders import working
from casemill.admin.access.signin import signin_url
from casemill.lib.errors import NotFound
from casemill.platform.tables.access import AuditRow, TokenRow
from casemill.platform.web.auth import Admin
from casemill.platform.web.responses import JsonLines
from casemill.platform.web.tokens import Tokens
from casemill_contracts.api.access import (
    AuditEntry,
    AuditFilter,
    Grant,
    NewToken,
    Revoked,
    SigninLink,
    Token,
    TokenSecret,
)

router = APIRouter(prefix="/v1", tags=["access"])


@router.post("/tokens")
def create_token(grant: NewToken, caller: Admin) -> TokenSecret:
    """Make a token. Its secret is shown this once."""
    caller.audit("token.create", [f"{grant.name} ({grant.role})"])
    tokens = caller.context.shared(Tokens)
    secret = tokens.issue(grant.name, grant.role, tenants=grant.tenants, lifetime=grant.lifetime)
    return TokenSecret(token=secret)


@router.post("/signin-links")
def create_link(request: Request, grant: Grant, caller: Admin) -> SigninLink:
    """Make a link that signs one person in to the console, once."""
    caller.audit("token.link", [f"{grant.name} ({grant.role})"])
    url = signin_url(caller.context, str(request.base_url), grant.name, grant.role, grant.tenants)
    return SigninLink(url=url)


@router.get("/tokens")
def list_tokens(caller: Admin) -> JsonLines[Token]:
    """Tokens, links and sessions that still work."""
    return JsonLines[Token](working(caller.context))


@router.delete("/tokens/{name}")
def revoke_tokens(name: str, caller: Admin) -> Revoked:
    """Revoke every token, link and session of a name."""
    rows = caller.context.store.where(TokenRow, "name = {name:String} AND revoked_at IS NULL", name=name)
    if not rows:
        raise NotFound("No token has that name. `casemill token list` shows the names.")
    caller.audit("token.revoke", [name])
    caller.context.shared(Tokens).revoke(rows)
    return Revoked(revoked=len(rows))


@router.get("/audit")
def audit_log(wanted: Annotated[AuditFilter, Query()], caller: Admin) -> JsonLines[AuditEntry]:
    """Reads of text and decisions, oldest first."""
    conditions = {
        "actor": "actor = {actor:String}",
        "action": "startsWith(action, {action:String})",
        "subject": "subject = {subject:String}",
        "since": "at >= {since:DateTime64(6, 'UTC')}",
    }
    given = wanted.model_dump(exclude_none=True)
    where = " AND ".join(conditions[name] for name in given) or "1"
    return JsonLines[AuditEntry](
        caller.context.store.stream(AuditRow, f"SELECT * FROM audit WHERE {where} ORDER BY at", **given)
    )
