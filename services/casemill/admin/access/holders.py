"""Who can get in today."""

from collections.abc import Callable

from casemill.platform.stage import Context
from casemill.platform.tables.access import TokenRow
from casemill_contracts.api.access import Role


def working(context: Context) -> list[TokenRow]:
    """The tokens, links and sessions that still work, the oldest first."""
    rows, now = context.store.where(TokenRow, "revoked_at IS NULL ORDER BY created_at"), context.now()
    return [row for row in rows if row.valid_at(now)]


def takes_last_admin(rows: list[TokenRow], going: Callable[[TokenRow], bool]) -> bool:
    """A link that nobody has opened does not count, nor does a program's token, which may be lost."""
    admins = [row for row in rows if row.role is Role.ADMIN and row.kind == "session"]
    return bool(admins) and all(map(going, admins))
