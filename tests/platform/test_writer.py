"""Of the processes that share a ClickHouse server, one at a time writes decisions."""

import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

import pytest
from pydantic import BaseModel

from casemill.lib.errors import Conflict, Unavailable
from casemill.platform import writer as writing
from casemill.platform.settings.settings import Settings
from casemill.platform.writer import Writer
from tests.support.harness import running
from tests.support.tools import wait_until


@pytest.mark.embedded  # on a server, the application itself would hold the turn
def test_of_many_that_ask_at_once_at_most_one_gets_the_turn(casemill):
    winners = []
    for _ in range(12):
        with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
            writers = [
                stack.enter_context(Writer(casemill.store, "console", 600, lasting=True).renewing())
                for _ in range(4)
            ]
            together = threading.Barrier(4)
            turns = pool.map(lambda each: together.wait() * 0 or each.take(), writers)  # noqa: B023
            winners.append(sum(turn is not None for turn in turns))
    assert max(winners) <= 1
    assert Writer(casemill.store, "console", 600, lasting=True).take()


@pytest.mark.embedded  # on a server, the application itself would hold the turn
def test_a_dead_writer_is_waited_out_and_cannot_finish_what_it_began(casemill):
    paused, heir = (Writer(casemill.store, "console", seconds, lasting=True) for seconds in (1, 600))
    turn = wait_until(paused.take, "a first turn")
    assert heir.take_unless_in_use()
    with pytest.raises(Unavailable, match="no longer leads"):
        paused.check(turn)
    assert paused.take() is None


@pytest.mark.embedded  # on a server, the application itself would hold the turn
def test_a_turn_with_a_gap_in_it_is_another_turn(casemill, monkeypatch):
    writer = Writer(casemill.store, "console", 600, lasting=True)
    turn = writer.take()
    assert writer.take() == turn
    later = writing.time.monotonic() + 600
    monkeypatch.setattr(writing, "time", SimpleNamespace(monotonic=lambda: later, time=time.time))
    assert writer.take() not in (None, turn)
    with pytest.raises(Unavailable):
        writer.check(turn)


@pytest.mark.embedded
def test_a_sleep_of_the_machine_ends_the_turn(casemill, monkeypatch):
    writer = Writer(casemill.store, "console", 600, lasting=True)
    assert writer.take()
    monkeypatch.setattr(
        writing, "time", SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + 600)
    )
    assert writer.turn() is None


def test_each_service_has_a_turn_of_its_own(casemill):
    names = "drift", "judges", "drift"
    assert [Writer(casemill.store, name, 600, lasting=True).take() for name in names] == [1, 1, None]


def test_after_an_outage_the_last_holder_comes_first(casemill):
    holder, standby = (Writer(casemill.store, "drift", seconds, lasting=True) for seconds in (1, 600))
    wait_until(lambda: holder.take() and not standby.take(), "a holder")
    with mock.patch.object(casemill.store, "where", side_effect=Unavailable), pytest.raises(Unavailable):
        standby.take()
    wait_until(lambda: standby.take() or not standby.other, "the claim to lapse")
    assert standby.turn() is None
    assert wait_until(holder.take, "its next turn") > 1


def test_every_read_asks_for_the_latest_write_also_under_a_tenant_filter(casemill):
    class Asked(BaseModel):
        consistent: int

    sql = "SELECT toUInt8(getSetting('select_sequential_consistency')) AS consistent"
    for store in casemill.store, casemill.store.within(["web"]):
        assert [*store.select(Asked, sql), *store.stream(Asked, sql)] == [Asked(consistent=1)] * 2


def test_without_kafka_a_shared_database_admits_one_process(tmp_path, clickhouse):
    shared = {
        "key": secrets.token_hex(32),
        "clickhouse": {"url": clickhouse.url},
        "kafka": {"session_seconds": 6},
    }
    with (
        running(Settings(data_dir=tmp_path / "first", **shared)),
        pytest.raises(Conflict, match="admits one"),
    ):
        ExitStack().enter_context(running(Settings(data_dir=tmp_path / "second", **shared)))


def miss_all_claims_but(own, store, monkeypatch):
    read = store.where
    monkeypatch.setattr(
        store, "where", lambda *args, **kwargs: [c for c in read(*args, **kwargs) if c.writer_id == own.id]
    )


def test_two_that_both_hold_the_turn_do_not_keep_it(casemill, monkeypatch):
    first, second = (Writer(casemill.store, "drift", 600, lasting=True) for _ in range(2))
    assert first.take()
    with monkeypatch.context() as patched:
        miss_all_claims_but(second, casemill.store, patched)
        assert second.take()
    assert (first.take(), first.turn(), bool(second.take()), first.take()) == (None, None, True, None)


@pytest.fixture
def standby(casemill):
    """It has seen the claim of a holder that goes on renewing it."""
    holder, standby = (Writer(casemill.store, "drift", 600, lasting=True) for _ in range(2))
    assert (holder.take(), standby.take(), holder.take()) == (1, None, 1)
    return standby


def test_a_standby_does_not_take_over_when_the_clock_of_clickhouse_jumps(standby, monkeypatch):
    monkeypatch.setattr(standby, "_now", lambda now=standby._now: now() + timedelta(hours=1))
    assert [standby.take() for _ in range(2)] == [None, None]


def test_a_standby_does_not_take_over_when_reads_miss_the_holders_claim(standby, casemill, monkeypatch):
    miss_all_claims_but(standby, casemill.store, monkeypatch)
    assert [standby.take() for _ in range(2)] == [None, None]


def test_a_read_that_lacks_the_claim_just_written_gives_no_turn(casemill, monkeypatch):
    writer = Writer(casemill.store, "drift", 600, lasting=True)
    monkeypatch.setattr(casemill.store, "where", lambda *_, **__: [])
    with pytest.raises(Unavailable):
        writer.take()
    assert writer.turn() is None


def test_a_claim_that_is_renewed_during_a_slow_read_is_not_taken_for_lapsed(casemill, monkeypatch):
    holder, newcomer = (Writer(casemill.store, "drift", seconds, lasting=True) for seconds in (1, 600))
    query = casemill.store.query

    def slow(sql, **parameters):
        # ClickHouse fixes a query's rows, then runs its subqueries, and only then reads a `now64` behind them.
        slowed = sql.replace("FROM writers WHERE", "FROM writers WHERE (SELECT sleep(1.1)) = 0 AND")
        return query(slowed if threading.current_thread() is threading.main_thread() else sql, **parameters)

    with holder.renewing():
        wait_until(holder.turn, "a holder")
        monkeypatch.setattr(casemill.store, "query", slow)
        assert newcomer.take() is None or holder.turn() is None


def test_a_dead_holder_is_replaced_though_the_clock_of_clickhouse_was_set_back(casemill, monkeypatch):
    dead, heir = (Writer(casemill.store, "drift", seconds, lasting=True) for seconds in (1, 600))
    wait_until(dead.take, "a holder")
    monkeypatch.setattr(heir, "_now", lambda now=heir._now: now() - timedelta(days=1))
    assert heir.take_unless_in_use()
