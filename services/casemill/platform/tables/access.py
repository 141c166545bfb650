"""Who may come in, and what they did."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from casemill.platform.db.table import TEXT_FREE_DAYS, Dimension, Retention, Row, Table


class Role(StrEnum):
    INGEST = "ingest"
    VIEWER = "viewer"
    LABELER = "labeler"
    CURATOR = "curator"
    RELEASE = "release"
    ADMIN = "admin"


class TokenRow(Row):
    """A credential. Only its hash is kept."""

    table = Table("tokens", owner="platform", order_by="token_hash", retention=(), erase_by=())
    token_hash: str
    kind: Literal["token", "link", "session"]
    """A link opens the console once, and is exchanged for a session."""
    name: str
    role: Role
    tenants: tuple[str, ...] = ()
    """Empty allows every tenant."""
    created_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None

    def valid_at(self, now: datetime) -> bool:
        return self.revoked_at is None and (self.expires_at is None or now < self.expires_at)


class AuditRow(Row):
    """A read or export of text, or a decision. It holds ids only, and outlives erasure as its proof."""

    table = Table(
        "audit",
        owner="platform",
        order_by="at, actor, action, subject",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
    at: datetime
    actor: str
    role: Role
    action: Dimension
    subject: str
