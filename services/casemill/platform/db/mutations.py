"""Changing rows that are already on the disk."""

import time
from collections.abc import Collection

from casemill.lib.errors import Unavailable
from casemill.platform.db.store import Store

_OLD_PARTS_SECONDS = 600


def mutate(store: Store, table: str, command: str) -> None:
    store.execute(f"ALTER TABLE {table} {command} SETTINGS mutations_sync = 2, final = 0")


def wait_for_old_parts(store: Store, table_names: Collection[str]) -> None:
    """Wait until the parts that merges and mutations have replaced so far are deleted."""

    def replaced() -> set[str]:
        rows = store.query(
            "SELECT concat(table, '/', name) AS part, _state FROM system.parts "
            "WHERE database = currentDatabase() AND NOT active AND table IN {tables:Array(String)}",
            tables=list(table_names),
        )
        return {row["part"] for row in rows}

    lingering, deadline = replaced() if table_names else set(), time.monotonic() + _OLD_PARTS_SECONDS
    while lingering:
        if time.monotonic() > deadline:
            raise Unavailable(
                "ClickHouse has not deleted its old parts yet. A long query may be holding them."
            )
        time.sleep(0.2)
        lingering &= replaced()


def detached_parts(store: Store) -> int:
    """Parts that ClickHouse has set aside as broken. No query reaches into them."""
    count: int = store.scalar("SELECT count() FROM system.detached_parts WHERE database = currentDatabase()")
    return count
