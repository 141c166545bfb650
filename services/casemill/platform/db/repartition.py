"""Giving a table partitions: its rows are copied to a spare table, and the two are exchanged.

Any number of processes may do this at once, and each may be killed anywhere, so every step is chosen by what
the database holds. Only an exchange must not happen twice. For that a process renames the spare to a name of its
own, and goes on only if it then sees no other spare. Whoever takes over renames it again, and so fails the
exchange of a process that was only slow.
"""

import re
import secrets
import time
from random import SystemRandom
from typing import Any

from casemill.lib.errors import Conflict
from casemill.platform.db.errors import StoreError
from casemill.platform.db.mutations import delete_selected, wait_for_old_parts
from casemill.platform.db.store import Store

NEXT = "__next"
"""Ends the name under which a spare is created."""

_ROWS_AT_ONCE = 100_000
_ROOM = 2
"""A copy can be this much larger, with its derived columns and the merges of its parts."""
_ERASED = "SELECT key FROM tombstones"
_OVERTAKEN = ("UNKNOWN_TABLE", "TABLE_IS_DROPPED")


def repartition(store: Store, name: str, create_spare: str) -> None:
    """For a table without partitions that is sorted and erased by `trace_key`."""
    own = None
    while True:
        spares = _spares(store, name)  # before the table is looked at, or it could be exchanged in between
        try:
            if _describe(store, name)["partition_key"]:
                if not spares:
                    break
                _retire(store, spares[0], name)
            elif not spares:
                store.execute(create_spare)
            elif spares == [own]:
                store.execute(f"EXCHANGE TABLES {name} AND {own}")
            elif len(spares) == 1:
                _copy(store, name, spares[0])
                own = _take(store, spares[0], name)
            else:  # two processes each made one
                emptiest = _take(store, spares[0], name)
                if _describe(store, emptiest)["partition_key"]:
                    _drop(store, emptiest)
        except StoreError as error:
            if error.cause not in _OVERTAKEN or _spares(store, name) == spares:
                raise
    # An erasure during the copy reached only one of the two tables, and another process may still be copying.
    _wait_for_inserts(store)
    delete_selected(store, name, "trace_key", _ERASED)


def _spares(store: Store, name: str) -> list[str]:
    sql = """SELECT name FROM system.tables WHERE database = currentDatabase() AND startsWith(name, {start:String})
        ORDER BY total_rows, name"""
    return [row["name"] for row in store.query(sql, start=name + NEXT)]


def _describe(store: Store, name: str) -> dict[str, Any]:
    sql = """SELECT partition_key, sorting_key, engine_full, total_rows, total_bytes FROM system.tables
        WHERE database = currentDatabase() AND name = {name:String}"""
    if not (found := store.query(sql, name=name)):
        raise StoreError(f"The store has no table {name}.", "UNKNOWN_TABLE")
    return found[0]


def _take(store: Store, spare: str, name: str) -> str:
    own = f"{name}{NEXT}_{secrets.token_hex(8)}"
    store.execute(f"RENAME TABLE {spare} TO {own}")
    return own


def _retire(store: Store, spare: str, name: str) -> None:
    if not _describe(store, spare)["partition_key"]:  # the old table, with what was written during the copy
        _wait_for_inserts(store)
        _copy(store, spare, name)
    _drop(store, spare)


def _drop(store: Store, spare: str) -> None:
    """A dropped table's files stay for minutes, where no erasure reaches. With SYNC, chDB 3 waits for ever."""
    store.execute(f"TRUNCATE TABLE {spare} SETTINGS max_table_size_to_drop = 0")
    wait_for_old_parts(store, [spare])
    store.execute(f"DROP TABLE {spare}")


def _wait_for_inserts(store: Store) -> None:
    """For those that run now. An insert stays with the table that had the name when it began."""
    began = time.monotonic()
    sql = """SELECT count() FROM system.processes
        WHERE query_kind = 'Insert' AND current_database = currentDatabase() AND elapsed >= {waited:Float64}"""
    while store.scalar(sql, waited=time.monotonic() - began):
        time.sleep(0.1)


def _copy(store: Store, source: str, target: str) -> None:
    """Copy the rows that the target lacks, a range of keys at a time."""
    if not store.query(f"SELECT 1 FROM {source} LIMIT 1 SETTINGS final = 0"):
        return
    old = _describe(store, source)
    _check_room(store, old, _describe(store, target))
    shared = store.query(
        """SELECT name FROM system.columns WHERE database = currentDatabase() AND table IN {both:Array(String)}
            AND default_kind != 'MATERIALIZED' GROUP BY name HAVING count() = 2""",
        both=[source, target],
    )
    names = ", ".join(f"`{row['name']}`" for row in shared)
    version = ", ".join([old["sorting_key"], *re.findall(r"MergeTree\((\w+)", old["engine_full"])])
    within = "trace_key >= {low:String} AND ({high:String} = '' OR trace_key < {high:String})"
    missing = f"{within} AND ({version}) NOT IN (SELECT {version} FROM {target} WHERE {within})"
    for low, high in _ranges(store, source):
        # Asking first reads only keys, and so spares a second pass the text.
        if store.query(f"SELECT 1 FROM {source} WHERE {missing} LIMIT 1", low=low, high=high):
            store.execute(
                f"INSERT INTO {target} ({names}) SETTINGS max_block_size = 4096 "
                f"SELECT {names} FROM {source} WHERE {missing} AND trace_key NOT IN ({_ERASED})",
                low=low,
                high=high,
            )


def _ranges(store: Store, table: str) -> list[tuple[str, str]]:
    """Shuffled, so that processes which copy at once share the work."""
    some = f"SELECT DISTINCT trace_key FROM {table} WHERE cityHash64(trace_key) % {_ROWS_AT_ONCE} = 0"
    bounds = sorted(row["trace_key"] for row in store.query(f"{some} SETTINGS final = 0"))
    ranges = list(zip(["", *bounds], [*bounds, ""], strict=True))
    SystemRandom().shuffle(ranges)
    return ranges


def _check_room(store: Store, source: dict[str, Any], target: dict[str, Any]) -> None:
    left = max(1 - target["total_rows"] / max(source["total_rows"], 1), 0)
    needed = _ROOM * left * source["total_bytes"]
    free = _free_bytes(store)
    if free < needed:
        raise Conflict(
            f"Upgrading the store copies its text, which needs {needed / 1e6:,.0f} MB more on ClickHouse's disk, "
            f"and {free / 1e6:,.0f} MB are free. Free some space and start again: nothing has been lost."
        )


def _free_bytes(store: Store) -> int:
    used = "SELECT disk_name FROM system.parts WHERE database = currentDatabase()"
    free: int = store.scalar(f"SELECT max(unreserved_space) FROM system.disks WHERE name IN ({used})")
    return free
