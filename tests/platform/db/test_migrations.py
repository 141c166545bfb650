import hashlib
import shutil
import signal
from datetime import UTC, datetime

import pytest

from casemill.app import TABLES
from casemill.lib.errors import Conflict
from casemill.platform.db.errors import StoreError
from casemill.platform.db.installation import Fact, read_fact
from casemill.platform.db.migrate import MIGRATIONS, apply, migrate, statements
from casemill.platform.db.table import create_statement
from casemill.platform.settings.settings import Settings
from casemill.traffic.assembly.tables import RequestRow
from tests.support import migrating
from tests.support.clickhouse import on_engine_under_test
from tests.support.rows import request_row
from tests.support.schema import differences, open_store, schema, schema_of

RELEASED = {"0001_initial": "479ae0fef78bf392e8552e16c9fb74db7c973ef5090792e65fa651e6f12119ac"}

EXTRA = """-- It ends without a semicolon; it must run all the same.
ALTER TABLE requests ADD COLUMN IF NOT EXISTS score Float64;

CREATE TABLE IF NOT EXISTS notes (note String) ENGINE = ReplacingMergeTree ORDER BY note"""


class ScoredRequest(RequestRow):
    score: float


SCORED = ScoredRequest(**dict(request_row("scored")), score=3.5)


@pytest.fixture
def settings(settings, empty_store):
    shutil.copytree(empty_store, settings.data_dir, symlinks=True)
    with on_engine_under_test(settings) as settings:
        yield settings


@pytest.fixture
def store(settings):
    with open_store(settings) as store:
        yield store


@pytest.fixture
def with_extra(tmp_path):
    """The shipped migrations, and one that adds a column and a table."""
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    (folder / "9000_extra").mkdir()
    (folder / "9000_extra/extra.sql").write_text(EXTRA)
    return folder


def assert_has_extra(store):
    store.insert([SCORED])
    assert store.scalar("SELECT score FROM requests WHERE request_id = 'scored'") == 3.5
    assert set(schema(store)) == {"notes", *(row.table.name for row in TABLES)}
    assert read_fact(store, "migration:9000_extra") == "applied"


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_migration_never_changes(name):
    files = sorted((MIGRATIONS / name).iterdir())
    digest = hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in files)).hexdigest()
    assert digest == RELEASED[name], "Existing stores would never see this change. Add a migration instead."


def test_a_migrated_store_has_exactly_the_declared_tables(settings, store):
    if found := differences(schema(store), schema_of(settings, map(create_statement, TABLES))):
        pytest.fail(f"Add a migration to {MIGRATIONS} that makes these changes:\n{found}", pytrace=False)


def test_the_comparison_shows_every_kind_of_difference(settings):
    table = (
        "CREATE TABLE {} (k String, v UInt8, at DateTime, text String CODEC(ZSTD(1)) TTL at + INTERVAL 7 DAY, "
        "INDEX i v TYPE minmax) ENGINE = ReplacingMergeTree(v) ORDER BY k TTL at + INTERVAL 9 DAY "
        "SETTINGS old_parts_lifetime = 2"
    )
    changes = [
        ("k String", "k String, added Int8", "+`added` Int8"),
        ("v UInt8", "v UInt16", "+`v` UInt16"),
        ("ZSTD(1)", "ZSTD(3)", "ZSTD(3)"),
        ("7 DAY", "8 DAY", "toIntervalDay(8)"),
        ("9 DAY", "10 DAY", "+TTL at + toIntervalDay(10)"),
        ("ORDER BY k", "ORDER BY (k, at)", "+ORDER BY (k, at)"),
        ("Tree(v)", "Tree(at)", "+ENGINE = ReplacingMergeTree(at)"),
        ("minmax", "set(5)", "+INDEX i v TYPE set(5)"),
        ("lifetime = 2", "lifetime = 3", "+SETTING old_parts_lifetime = 3"),
    ]
    changed = [table.format(f"t{n}").replace(old, new) for n, (old, new, _) in enumerate(changes)]
    declared = schema_of(settings, [*changed, table.format("same"), table.format("new")])
    with open_store(settings, "stored") as store:
        apply(store, [table.format(name) for name in declared.keys() - {"new"} | {"gone"}])
        found = differences(schema(store), declared)
    assert [shown for *_, shown in changes if shown not in found] == []
    assert ("+CREATE TABLE new" in found, "-CREATE TABLE gone" in found, "same" in found) == (
        True,
        True,
        False,
    )


def test_a_slow_process_that_repeats_any_statement_changes_nothing(store):
    before = schema(store)
    for migration in sorted(MIGRATIONS.iterdir()):
        for sql in statements(migration):
            apply(store, [sql])
        assert not differences(schema(store), before), migration.name


def test_a_column_that_the_store_lacks_fails_the_insert_until_it_is_migrated(store, with_extra):
    with pytest.raises(StoreError, match="NO_SUCH_COLUMN_IN_TABLE"):
        store.insert([SCORED])
    assert store.where(RequestRow) == []
    migrate(store, with_extra)
    assert_has_extra(store)


def test_a_migration_that_is_killed_before_any_of_its_writes_is_finished_later(settings, with_extra):
    with open_store(settings) as store:
        store.insert([old := request_row("old")])
    for writes in range(3):  # the column, the table, and the record of the migration
        process = migrating.start(settings, with_extra, killed_after=writes)
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    with open_store(settings) as store:
        assert read_fact(store, "migration:9000_extra") is None
        migrate(store, with_extra)
        assert store.where(RequestRow) == [old]
        assert_has_extra(store)


def test_processes_that_start_at_once_on_a_server_agree_though_one_is_killed(
    clickhouse, tmp_path, with_extra
):
    settings = Settings(data_dir=tmp_path, clickhouse={"url": clickhouse.url})
    processes = [migrating.start(settings, with_extra, killed_after=writes) for writes in (-1, -1, -1, 1)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0, 0, 0, -signal.SIGKILL]
    with open_store(settings) as store:
        assert_has_extra(store)


def test_a_migration_that_fails_is_named_and_not_recorded(store, with_extra):
    (with_extra / "9000_extra/more.sql").write_text("ALTER TABLE absent ADD COLUMN IF NOT EXISTS a String;\n")
    with pytest.raises(StoreError, match=r"9000_extra.*UNKNOWN_TABLE"):
        migrate(store, with_extra)
    assert read_fact(store, "migration:9000_extra") is None


def test_a_newer_data_format_is_refused(store):
    store.insert([Fact(name="migration:9999_future", value="applied", set_at=datetime.now(UTC))])
    with pytest.raises(Conflict, match="9999_future"):
        migrate(store)
