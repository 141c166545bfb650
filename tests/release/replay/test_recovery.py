import copy
import json
import time
from datetime import timedelta

import pytest

from casemill.demo.engine import scripted_engine
from casemill.platform.settings.kafka import KafkaSettings
from casemill.platform.stage import Tick
from casemill.release.replay import control, execution
from casemill.release.replay.stage import Replay
from casemill.release.replay.tables.status import status_of
from casemill_contracts.events.runs import RunRequested
from tests.support.harness import running
from tests.support.replay import (
    add_samples,
    as_recorded,
    ended,
    engine_file,
    refund,
    start,
    verdict,
)
from tests.support.tools import wait_until


@pytest.mark.trial
def test_only_a_server_takes_over_the_run_of_a_dead_worker_and_pays_for_nothing_twice(settings):
    recordings = [refund(order) for order in range(6)]
    with scripted_engine(as_recorded(recordings), latency=0.1) as engine:
        with running(settings) as first:
            add_samples(first, recordings)
            run_id = start(first.api, engine_file(engine, concurrency=1), policy={"margin": 0.5})
            wait_until(lambda: len(engine.requests) > 2)
        paid, engine.latency = len(engine.requests), 0
        with running(settings) as second:
            assert verdict(second.api, {"run_id": run_id}) == "INCOMPLETE"
            # As if the first process had died between asking for the run and taking it.
            before = status_of(second.store, run_id)
            second.commit(control.requeue(before, before.at).rows, [RunRequested(run_id=run_id)])
            assert (status_of(second.store, run_id).state, len(engine.requests)) == ("queued", paid)

            second.clock.advance(minutes=1)
            second.tick()
            # Another worker that is given the same event must leave the run alone.
            other = Replay(second.context)
            other.handle([RunRequested(run_id=run_id)])
            other.close()
            assert verdict(second.api, ended(second.api, run_id)) == "PASS"
    assert len(engine.requests) == len(set(map(json.dumps, engine.requests))) == 6 * 4


def test_a_worker_that_may_have_lost_its_run_calls_nothing_and_on_kafka_gets_time_to_be_heard(
    casemill, monkeypatch
):
    recordings = [refund()]
    add_samples(casemill, recordings)
    on_kafka = copy.copy(casemill.context)
    on_kafka.settings = casemill.settings.model_copy(update={"kafka": KafkaSettings(brokers="127.0.0.1:1")})
    other = Replay(on_kafka)

    def taken_over_after(seconds):
        at = began + timedelta(seconds=seconds)
        return [type(each) for each in other.tick(Tick(at, at)).events]

    with scripted_engine(as_recorded(recordings)) as engine:
        with monkeypatch.context() as paused:
            paused.setattr(execution, "_UNSEEN_SECONDS", -1)
            paused.setattr(execution, "HEARTBEAT", timedelta(days=1))
            run_id = start(casemill.api, engine_file(engine))
            wait_until(lambda: status_of(casemill.store, run_id).state == "running", "the run")
            began = casemill.clock()
            assert [taken_over_after(seconds) for seconds in (60, 61, 75)] == [[], [], [RunRequested]]
            time.sleep(1)
            assert engine.requests == []
        assert ended(casemill.api, run_id)["state"] == "completed"
