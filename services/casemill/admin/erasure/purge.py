"""Taking rows off the disk. It walks the tables' declarations, so none is forgotten.

`DELETE FROM` only hides rows. A mutation rewrites their parts, and the old parts linger a moment
longer. Its condition is kept on disk too, which is why it names tombstones and never their subject.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from casemill.platform.db.mutations import mutate, wait_for_old_parts
from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import Row
from casemill.platform.db.tombstones import key_sql


def _erasable(store: Store) -> list[type[Row]]:
    return [row for row in store.tables if row.table.erase_by]


def _held_by(row: type[Row], keys: str) -> str:
    return " OR ".join(f"{key_sql(column)} IN {keys}" for column in row.table.erase_by)


def count_rows(store: Store, keys: Iterable[str]) -> dict[str, int]:
    """How many rows of each table the keys reach."""
    counts = {}
    for row in _erasable(store):
        # A row can have keys in two chunks, so rows are told apart by their sorting key.
        sql = f"SELECT DISTINCT cityHash64({row.table.order_by}) AS row FROM {row.table.name} WHERE "
        matches = (
            store.query(sql + _held_by(row, "{keys:Array(String)}"), keys=part) for part in chunks(keys)
        )
        counts[row.table.name] = len({found["row"] for rows in matches for found in rows})
    return {table: count for table, count in counts.items() if count}


def delete_erased(store: Store) -> None:
    """Return once no version of any row with a tombstone is on the disk."""
    conditions = {row.table.name: _held_by(row, "(SELECT key FROM tombstones)") for row in _erasable(store)}
    while holding := [table for table, condition in conditions.items() if _any(store, table, condition)]:
        for table in holding:
            mutate(store, table, f"DELETE WHERE {conditions[table]}")
    wait_for_old_parts(store, conditions)


def delete_expired(store: Store, now: datetime) -> None:
    """Apply each table's retention. Its TTL does the same, but only when parts happen to merge."""
    changed = set()
    for row in store.tables:
        for rule in row.table.retention:
            cutoff = now - timedelta(days=rule.days)
            condition = f"{rule.since} < toDateTime64({cutoff.timestamp():.0f}, 6, 'UTC')"
            action = "DELETE"
            if rule.columns:
                condition += f" AND ({' OR '.join(f'notEmpty({column})' for column in rule.columns)})"
                action = "UPDATE " + ", ".join(f"{c} = defaultValueOfArgumentType({c})" for c in rule.columns)
            if _any(store, row.table.name, condition):
                mutate(store, row.table.name, f"{action} WHERE {condition}")
                changed.add(row.table.name)
    wait_for_old_parts(store, changed)


def _any(store: Store, table: str, condition: str) -> bool:
    return bool(store.query(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1 SETTINGS final = 0"))
