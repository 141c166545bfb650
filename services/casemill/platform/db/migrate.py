"""Brings a store to this release's data format.

A migration is a numbered folder of SQL files, and never changes once it is released. There is no lock,
which a killed process would leave behind. Instead a migration is recorded only after its last statement,
and every statement must change nothing when it runs again, even after later ones: write `IF NOT EXISTS`,
and never reuse a name. So a start that was killed, or several at once, end in the same state.

No statement can change a table's partitions. A migration that creates `NAME__next` has that take the place of
`NAME`, with its rows: see `repartition`.
"""

import re
from pathlib import Path

from casemill.lib.errors import Conflict
from casemill.platform.db.errors import StoreError
from casemill.platform.db.installation import Fact
from casemill.platform.db.repartition import NEXT, repartition
from casemill.platform.db.store import Store
from casemill.platform.db.times import utc_now

MIGRATIONS = Path(__file__).with_name("migrations")
_PREFIX = "migration:"

_OPTIONAL_SETTINGS = ("auto_statistics_types",)
"""Table settings that only turn off a feature, and that a server without the feature refuses."""


def migrate(store: Store, folder: Path = MIGRATIONS) -> None:
    known = _known(folder)
    applied = _applied(store)
    if unknown := applied - {path.name for path in known}:
        raise Conflict(
            f"The store has data format {max(unknown)}, which a newer Casemill wrote; "
            f"this one knows up to {known[-1].name}. Upgrade Casemill."
        )
    for migration in known:
        if migration.name not in applied:
            try:
                apply(store, statements(migration))
            except StoreError as error:
                raise StoreError(f"Migration {migration.name} stopped. {error}", error.cause) from error
            store.insert([Fact(name=_PREFIX + migration.name, value="applied", set_at=utc_now())])


def is_up_to_date(store: Store) -> bool:
    return _applied(store) == {path.name for path in _known(MIGRATIONS)}


def _known(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir())


def statements(migration: Path) -> list[str]:
    """A statement ends with a semicolon at the end of a line, or with its file. Comments take whole lines."""
    scripts = (re.sub(r"(?m)^\s*--.*$", "", path.read_text()) for path in sorted(migration.glob("*.sql")))
    return [sql.strip() for script in scripts for sql in re.split(r"(?m);\s*$", script) if sql.strip()]


def apply(store: Store, definitions: list[str]) -> None:
    """Run statements that define tables, without the optional settings that this server lacks."""
    supported = {row["name"] for row in store.query("SELECT name FROM system.merge_tree_settings")}
    for sql in definitions:
        for name in set(_OPTIONAL_SETTINGS) - supported:
            sql = re.sub(rf", {name} = '[^']*'", "", sql)
        if replaced := re.match(rf"CREATE TABLE IF NOT EXISTS (\w+){NEXT} ", sql):
            repartition(store, replaced[1], sql)
        else:
            store.execute(sql)


def _applied(store: Store) -> set[str]:
    exists = "SELECT count() FROM system.tables WHERE database = currentDatabase() AND name = {name:String}"
    if not store.scalar(exists, name=Fact.table.name):
        return set()
    facts = store.where(Fact, "startsWith(name, {prefix:String})", prefix=_PREFIX)
    return {fact.name.removeprefix(_PREFIX) for fact in facts}
