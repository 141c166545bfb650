"""Who may come in, and what they did."""

from datetime import datetime
from typing import Annotated

from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill_contracts.api.access import AuditEntry, Token
from casemill_contracts.base import FIRST, After


class TokenRow(Row, Token):
    """A credential. Only its hash is kept."""

    table = Table("tokens", owner="platform", order_by="token_hash", retention=(), erase_by=())
    token_hash: Annotated[str, FIRST]
    revoked_at: Annotated[datetime | None, After("expires_at")] = None

    def valid_at(self, now: datetime) -> bool:
        return self.revoked_at is None and (self.expires_at is None or now < self.expires_at)


class AuditRow(Row, AuditEntry):
    """A read or export of text, or a decision. It holds ids only, and outlives erasure as its proof."""

    table = Table(
        "audit",
        owner="platform",
        order_by="at, actor, action, subject",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
    )
