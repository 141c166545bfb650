"""Brings a store to this release's data format.

A migration is a numbered folder of SQL files. Every statement can run twice, so a start that was
killed, or several at once, end in the same state.
"""

from datetime import UTC, datetime
from pathlib import Path

from casemill.lib.errors import Conflict
from casemill.platform.db.installation import Fact
from casemill.platform.db.store import Store

MIGRATIONS = Path(__file__).with_name("migrations")
_PREFIX = "migration:"


def migrate(store: Store) -> None:
    known = sorted(path for path in MIGRATIONS.iterdir() if path.is_dir())
    applied = _applied(store)
    if unknown := applied - {path.name for path in known}:
        raise Conflict(
            f"The store has data format {max(unknown)}, which a newer Casemill wrote; "
            f"this one knows up to {known[-1].name}. Upgrade Casemill."
        )
    for migration in known:
        if migration.name not in applied:
            for script in sorted(migration.glob("*.sql")):
                store.execute(*script.read_text().split(";\n")[:-1])
            store.insert([Fact(name=_PREFIX + migration.name, value="applied", set_at=datetime.now(UTC))])


def _applied(store: Store) -> set[str]:
    exists = "SELECT count() FROM system.tables WHERE database = currentDatabase() AND name = {name:String}"
    if not store.scalar(exists, name=Fact.table.name):
        return set()
    facts = store.where(Fact, "startsWith(name, {prefix:String})", prefix=_PREFIX)
    return {fact.name.removeprefix(_PREFIX) for fact in facts}
