"""Of the processes that share a ClickHouse server, one at a time writes decisions."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from casemill.lib.errors import Conflict, Unavailable
from casemill.platform import writer as writing
from casemill.platform.settings.settings import Settings
from casemill.platform.writer import Writer
from tests.support.harness import run_cli, running
from tests.support.labeling import send_labels
from tests.support.replay import add_samples
from tests.support.rows import chat
from tests.support.tools import wait_until


@pytest.mark.embedded  # on a server, the application itself would hold the turn
def test_of_many_that_ask_at_once_at_most_one_gets_the_turn(casemill):
    winners = []
    for _ in range(12):
        with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
            writers = [
                stack.enter_context(Writer(casemill.store, 600, serving=False).renewing()) for _ in range(4)
            ]
            together = threading.Barrier(4)
            turns = pool.map(lambda each: together.wait() * 0 or each.take(), writers)  # noqa: B023
            winners.append(sum(turn is not None for turn in turns))
    assert max(winners) <= 1
    assert Writer(casemill.store, 600, serving=False).take()


@pytest.mark.embedded  # on a server, the application itself would hold the turn
def test_a_dead_writer_is_waited_out_and_cannot_finish_what_it_began(casemill):
    paused, heir = Writer(casemill.store, 1, serving=True), Writer(casemill.store, 600, serving=True)
    turn = wait_until(paused.take, "a first turn")
    assert heir.take_unless_in_use()
    with pytest.raises(Unavailable, match="Nothing was changed"):
        paused.check(turn)
    assert paused.take() is None


@pytest.mark.embedded  # on a server, the application itself would hold the turn
def test_a_turn_with_a_gap_in_it_is_another_turn(casemill, monkeypatch):
    writer = Writer(casemill.store, 600, serving=True)
    turn = writer.take()
    assert writer.take() == turn
    later = writing.time.monotonic() + 600
    monkeypatch.setattr(writing, "time", type("Later", (), {"monotonic": lambda: later}))
    assert writer.take() not in (None, turn)
    with pytest.raises(Unavailable):
        writer.check(turn)


def test_a_second_console_and_a_command_on_kafka_read_but_do_not_decide(tmp_path, clickhouse, kafka):
    key = secrets.token_hex(32)
    shared = {"key": key, "kafka": kafka, "clickhouse": {"url": clickhouse.url}, "ingest": {"grpc_port": 0}}
    env = {
        "CASEMILL_KEY": key,
        "CASEMILL_DATA_DIR": str(tmp_path / "cli"),
        "CASEMILL_CLICKHOUSE_URL": clickhouse.url,
        "CASEMILL_KAFKA_BROKERS": kafka.brokers,
        "CASEMILL_KAFKA_PREFIX": kafka.prefix,
    }
    with ExitStack() as rest:
        with running(Settings(data_dir=tmp_path / "first", **shared)) as first:
            samples = add_samples(first, [chat("Where is it?", "On its way.")] * 2)
            send_labels(first, (samples[0].sample_id, "pass", "ada"))
            second = rest.enter_context(running(Settings(data_dir=tmp_path / "second", **shared)))
            (sheet := tmp_path / "labels.csv").write_text(
                f"sample_id,label,annotator\n{samples[1].sample_id},fail,bo\n"
            )
            for refused in second.cli("labels", "import", sheet), run_cli("labels", "import", sheet, env=env):
                assert refused.code != 0
                assert "CASEMILL_URL" in refused.err
            assert [row["annotator"] for row in second.api.rows("/v1/labels")] == ["ada"]
            assert run_cli("token", "create", "ci", "--role", "viewer", env=env).code == 0
        assert second.cli("labels", "import", sheet).code == 0
        assert sorted(row["annotator"] for row in second.api.rows("/v1/labels")) == ["ada", "bo"]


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
