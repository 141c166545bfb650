"""Tokens and the audit log."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from casemill_contracts.api.assembly import Moment
from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.columns import Dimension
from casemill_contracts.duration import Duration


class Role(StrEnum):
    INGEST = "ingest"
    VIEWER = "viewer"
    LABELER = "labeler"
    CURATOR = "curator"
    RELEASE = "release"
    ADMIN = "admin"


class Grant(Arguments):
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


class TokenSecret(Reply):
    token: str
    """It is shown this once."""


class SigninLink(Reply):
    url: str


class Token(Reply):
    """A token, link or session that still works."""

    kind: Literal["token", "link", "session"]
    """A link opens the console once, and is exchanged for a session."""
    name: str
    role: Role
    tenants: tuple[str, ...] = ()
    """Empty allows every tenant."""
    created_at: datetime
    expires_at: datetime | None = None


class Revoked(Reply):
    revoked: int


class AuditFilter(Arguments):
    actor: str | None = None
    action: str | None = None
    subject: str | None = None
    since: Moment = None


class AuditEntry(Reply):
    """A read or export of text, or a decision."""

    at: datetime
    actor: str
    role: Role
    action: Dimension
    subject: str
