"""The API for tokens and the audit log."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field, model_validator

from casemill.admin.access.signin import signin_url
from casemill.lib.errors import NotFound
from casemill.platform.settings.section import Duration
from casemill.platform.tables.access import AuditRow, Role, TokenRow
from casemill.platform.web.auth import Admin
from casemill.platform.web.responses import JsonLines
from casemill.platform.web.tokens import Tokens

router = APIRouter(prefix="/v1", tags=["access"])


class Grant(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt limit must not give an unlimited token
    name: str = Field(pattern=r"^[\w.@+ -]{1,100}$")
    role: Role
    tenants: tuple[Annotated[str, Field(min_length=1, max_length=100)], ...] = Field((), max_length=20)
    """Limits it to these tenants' traffic."""

    @model_validator(mode="after")
    def _admins_are_not_limited(self) -> Self:
        if self.tenants and self.role is Role.ADMIN:
            raise ValueError("an admin can make other tokens, and so cannot be limited to tenants")
        return self


class NewToken(Grant):
    lifetime: Duration | None = None


@router.post("/tokens")
def create_token(grant: NewToken, caller: Admin) -> dict[str, str]:
    """Make a token. Its secret is shown this once."""
    caller.audit("token.create", [f"{grant.name} ({grant.role})"])
    tokens = caller.context.shared(Tokens)
    return {"token": tokens.issue(grant.name, grant.role, tenants=grant.tenants, lifetime=grant.lifetime)}


@router.post("/signin-links")
def create_link(request: Request, grant: Grant, caller: Admin) -> dict[str, str]:
    """Make a link that signs one person in to the console, once."""
    caller.audit("token.link", [f"{grant.name} ({grant.role})"])
    return {"url": signin_url(caller.context, str(request.base_url), grant.name, grant.role, grant.tenants)}


@router.get("/tokens")
def list_tokens(caller: Admin) -> JsonLines:
    """Tokens, links and sessions that still work."""
    rows, now = caller.context.store.where(TokenRow, "1 ORDER BY created_at"), caller.context.now()
    return JsonLines(
        row.model_dump(exclude={"token_hash", "revoked_at"}) for row in rows if row.valid_at(now)
    )


@router.delete("/tokens/{name}")
def revoke_tokens(name: str, caller: Admin) -> dict[str, int]:
    """Revoke every token, link and session of a name."""
    rows = caller.context.store.where(TokenRow, "name = {name:String} AND revoked_at IS NULL", name=name)
    if not rows:
        raise NotFound("No token has that name. `casemill token list` shows the names.")
    caller.audit("token.revoke", [name])
    caller.context.shared(Tokens).revoke(rows)
    return {"revoked": len(rows)}


class AuditFilter(BaseModel):
    actor: str | None = None
    action: str | None = None
    subject: str | None = None
    since: datetime | None = None


@router.get("/audit")
def audit_log(wanted: Annotated[AuditFilter, Query()], caller: Admin) -> JsonLines:
    """Reads of text and decisions, oldest first."""
    conditions = {
        "actor": "actor = {actor:String}",
        "action": "startsWith(action, {action:String})",
        "subject": "subject = {subject:String}",
        "since": "at >= {since:DateTime64(6, 'UTC')}",
    }
    given = wanted.model_dump(exclude_none=True)
    where = " AND ".join(conditions[name] for name in given) or "1"
    return JsonLines(
        caller.context.store.stream(AuditRow, f"SELECT * FROM audit WHERE {where} ORDER BY at", **given)
    )
