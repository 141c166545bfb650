"""chDB commits files that it failed to write. A limit on file size stands in for a full disk."""

import resource
import secrets
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import pytest

from casemill.lib.errors import Unavailable
from casemill.platform.db import write_guard
from casemill.platform.db.installation import Fact
from casemill.platform.db.mutations import detached_parts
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
