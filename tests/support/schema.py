"""How a store's tables differ from their declarations, in ClickHouse's own spelling of both."""

import difflib
from contextlib import closing

from casemill.platform.db.connection import Pool
from casemill.platform.db.migrate import apply
from casemill.platform.db.store import Store


def open_store(settings, database=None):
    if database:
        server = settings.clickhouse.model_copy(update={"database": database})
        settings = settings.model_copy(update={"clickhouse": server})
    return closing(Store(Pool(settings), ()))


def schema(store):
    """Each table's definition, with a line for each column, index, clause and setting."""
    rows = store.query(
        "SELECT name, formatQuery(replaceOne(create_table_query, concat(database, '.'), '')) AS definition "
        "FROM system.tables WHERE database = currentDatabase()"
    )
    return {row["name"]: _lines(row["definition"]) for row in rows}


def _lines(definition):
    """Indexes and settings are sorted, since their order means nothing."""
    body, _, settings = definition.partition("\nSETTINGS ")
    lines = [line.strip().rstrip(",") for line in body.splitlines()]
    indexes = sorted(line for line in lines if line.startswith("INDEX "))
    rest = [line for line in lines if line not in indexes]
    return [*rest, *indexes, *sorted(f"SETTING {each}" for each in settings.split(", "))]


def schema_of(settings, definitions):
    """What statements make of an empty database."""
    with open_store(settings, "declared") as store:
        apply(store, [sql.removesuffix(";") for sql in definitions])
        return schema(store)


def differences(stored, declared):
    """A diff for each table that differs: a migration must remove the `-` lines, and add the `+` lines."""
    return "\n".join(
        line
        for name in sorted(stored | declared)
        for line in difflib.unified_diff(
            stored.get(name, []),
            declared.get(name, []),
            f"{name}, migrated",
            f"{name}, declared",
            n=1,
            lineterm="",
        )
    )
