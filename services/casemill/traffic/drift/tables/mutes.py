"""Mutes, which keep alerts from being delivered for a time."""

from datetime import datetime
from typing import Annotated

from casemill.platform.db.hashes import Hashed
from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.platform.db.times import MOMENT
from casemill_contracts.api.drift import Mute
from casemill_contracts.columns import Column


class MuteRow(Row, Mute):
    """A person muted a signal, a slice or both. Ending it early writes the row again."""

    table = Table(
        "alert_mutes",
        owner="drift",
        order_by="mute_id",
        keep_highest="version",
        retention=(Retention(TEXT_FREE_DAYS, "until"),),
        erase_by=(),
    )
    version: Annotated[int, Column("UInt8")] = 1


MUTES = Hashed(MuteRow, "mut_", "mute_id")


def mutes_since(store: Store, moment: datetime) -> list[MuteRow]:
    """Those that held at that time or later, the newest first."""
    condition = f"ifNull(ended_at, until) > {{moment:{MOMENT}}} ORDER BY at DESC, mute_id"
    return store.where(MuteRow, condition, moment=moment)
