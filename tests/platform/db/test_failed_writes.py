"""chDB commits files that it failed to write. A limit on file size stands in for a full disk."""

import resource
import secrets
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from casemill.lib.errors import Unavailable
from casemill.platform.db import write_guard
from casemill.platform.db.installation import Fact
from casemill.platform.db.mutations import detached_parts
from tests.support.harness import running
from tests.support.tools import wait_until

pytestmark = pytest.mark.embedded

LIMIT = 2**20


@contextmanager
def failing_writes(monkeypatch):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, before[1]))
    try:
        yield
        monkeypatch.setattr(write_guard, "MIN_FREE_BYTES", 2**62)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def fact(name):
    return Fact(name=name, value=secrets.token_urlsafe(LIMIT // 2), set_at=datetime.now(UTC))


def leave_empty_mutation(store):
    """As a full disk does."""
    folder = store.scalar("SELECT data_paths[1] FROM system.tables WHERE name = 'installation'")
    Path(folder, "mutation_999.txt").touch()


def test_a_store_opens_although_a_mutation_was_cut_short(settings):
    with running(settings) as casemill:
        casemill.store.insert([kept := fact("a")])
        leave_empty_mutation(casemill.store)
    with running(settings) as casemill:
        assert [each.value for each in casemill.store.among(Fact, "name", ["a"])] == [kept.value]


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO installation (name, value) SELECT 'big', "
        "hex(randomString(1000000)) || hex(randomString(500000))",
        "OPTIMIZE TABLE installation FINAL",
    ],
    ids=["insert", "merge"],
)
def test_a_failed_write_is_not_acknowledged_and_costs_no_other_row(casemill, monkeypatch, statement):
    store, facts = casemill.store, [fact(name) for name in "abc"]
    for each in facts:
        store.insert([each])
    leave_empty_mutation(store)
    with failing_writes(monkeypatch), pytest.raises(Unavailable, match="Free some space"):
        store.execute(statement)
    time.sleep(5)  # parts that a merge has replaced would be deleted by now
    monkeypatch.undo()

    def writes_again():
        with suppress(Unavailable):
            store.insert([facts[0]])
            return True

    wait_until(writes_again, "the store to write again")
    assert {each.name: each.value for each in store.among(Fact, "name", [*"abc", "big"])} == {
        f.name: f.value for f in facts
    }
    assert detached_parts(store) == 0
