"""One behaviour suite for both transports."""

import queue

import pytest

from casemill.lib.errors import CasemillError, Unavailable
from casemill.platform.runtime import routes, worker
from casemill.platform.settings.settings import Settings
from casemill.platform.tables.lineage import LineageRow
from tests.support.harness import running
from tests.support.relay import arrived, relay, send
from tests.support.tools import wait_until


@pytest.fixture(params=["embedded", "kafka"])
def settings(request, tmp_path):
    transport = {"kafka": request.getfixturevalue("kafka")} if request.param == "kafka" else {}
    return Settings(data_dir=tmp_path / "data", **transport)


@pytest.fixture(autouse=True)
def script():
    with relay() as script:
        yield script


def failing_on(bad, error):
    def before(keys):
        if any(key.startswith(bad) for key in keys):
            raise error

    return before


def test_a_redelivered_event_counts_once_and_leaves_lineage_spans_and_metrics(casemill):
    for _ in range(2):
        send(casemill, "a", "b")
        casemill.settle()

    assert arrived(casemill) == ["a", "b"]
    lineage = casemill.store.where(LineageRow, "1 ORDER BY request_id")
    assert [(row.step, row.step_version, row.request_id, row.sample_id) for row in lineage] == [
        ("first", "7", "a", "s-a"),
        ("first", "7", "b", "s-b"),
    ]
    spans = casemill.spans.get_finished_spans()
    first = {span.context.trace_id for span in spans if span.name == "first"}
    assert int(lineage[0].step_trace_id, 16) in first
    assert {link.context.trace_id for span in spans if span.name == "second" for link in span.links} == first
    items = [span.attributes for span in spans if span.name == "first sample"]
    assert {(item["casemill.request_id"], item["casemill.sample_id"]) for item in items} == {
        ("a", "s-a"),
        ("b", "s-b"),
    }
    assert 'casemill_step_events_total{step="second"} 4.0' in casemill.client().get("/metrics").text


def test_a_transient_error_holds_the_batch_and_loses_nothing(casemill, script):
    script.before = failing_on("", Unavailable("The store is away."))
    send(casemill, "a", "b")
    wait_until(lambda: casemill.client().get("/readyz").status_code == 503, "the fault to show")
    assert (
        'casemill_consumer_lag{step="first",topic="casemill.redacted"} 2.0'
        in casemill.client().get("/metrics").text
    )

    script.before = lambda keys: None
    wait_until(lambda: casemill.client().get("/readyz").status_code == 200, "the error to pass")
    casemill.settle()
    assert arrived(casemill) == ["a", "b"]


def test_a_wait_that_is_taken_up_again_ends_although_later_traffic_keeps_a_backlog(
    casemill, script, monkeypatch
):
    def settled(wait_id):
        return casemill.api.call("POST", "/v1/settle", wait_id=wait_id)["settled"]

    casemill.settle()
    monkeypatch.setattr(routes, "_SETTLE_SECONDS", 1)
    script.gate.clear()
    send(casemill, "a")
    at_first = settled("first")
    script.gate.set()
    assert not at_first
    casemill.settle()

    script.gate.clear()
    send(casemill, "later")
    try:
        assert not settled("second")
        wait_until(lambda: settled("first"), "the first wait to end")
    finally:
        script.gate.set()


def test_what_was_acknowledged_is_handled_after_a_restart(settings, script):
    script.before = failing_on("", OSError())
    with running(settings) as casemill:
        send(casemill, "a", "b")
        wait_until(
            lambda: any(span.name == "first" for span in casemill.spans.get_finished_spans()), "a first try"
        )
    script.before = lambda keys: None
    with running(settings) as casemill:
        casemill.settle()
        assert arrived(casemill) == ["a", "b"]


def test_a_poison_record_is_set_aside_without_its_text_and_can_be_redriven(casemill, script):
    script.before = failing_on("bad", ValueError("private words"))
    send(casemill, "a", "b", "bad", "c", "d")
    casemill.api.settle()

    assert arrived(casemill) == ["a", "b", "c", "d"]
    (letter,) = casemill.cli("dead-letters", "list", "--json").rows
    assert (letter["step"], letter["reason"]) == ("first", "ValueError")
    assert "private" not in casemill.everything_stored() + "".join(
        s.to_json() for s in casemill.spans.get_finished_spans()
    )

    script.before = lambda keys: None
    assert "Redrove 1" in casemill.cli("dead-letters", "redrive").out
    casemill.settle()
    assert arrived(casemill) == ["a", "b", "bad", "c", "d"]


def test_a_flood_of_dead_letters_stops_the_step_instead_of_emptying_the_stream(casemill, script, monkeypatch):
    monkeypatch.setattr(worker, "MAX_DEAD_LETTERS", 3)
    script.before = failing_on("bad", KeyError())
    send(casemill, *(f"bad{number}" for number in range(5)))

    wait_until(lambda: "dead letters" in casemill.client().get("/readyz").text, "the step to stop")
    assert len(casemill.cli("dead-letters", "list", "--json").rows) == 3

    assert "Discarded 3" in casemill.cli("dead-letters", "discard").out
    wait_until(lambda: len(casemill.cli("dead-letters", "list", "--json").rows) == 2, "the step to read on")


def test_an_error_of_the_store_that_would_recur_is_named_and_loses_nothing(casemill, script, monkeypatch):
    monkeypatch.setattr(worker, "MAX_DEAD_LETTERS", 2)
    monkeypatch.setattr(routes, "_SETTLE_SECONDS", 0.5)
    script.before = lambda keys: casemill.store.query("SELECT absent FROM requests")
    send(casemill, "a", "b", "c")

    with pytest.raises(CasemillError, match=r"dead letters \(UNKNOWN_IDENTIFIER\)") as raised:
        casemill.api.settle()
    assert raised.value.status == 500

    script.before = lambda keys: None
    monkeypatch.setattr(worker, "MAX_DEAD_LETTERS", 100)
    wait_until(lambda: len(casemill.cli("dead-letters", "list", "--json").rows) == 3, "the step to read on")
    wait_until(lambda: casemill.client().get("/readyz").is_success, "the step to recover")
    casemill.api.settle()
    casemill.cli("dead-letters", "redrive")
    assert arrived(casemill) == ["a", "b", "c"]


def test_a_step_that_cannot_even_write_a_dead_letter_halts_and_keeps_its_input(
    settings, script, monkeypatch, caplog
):
    monkeypatch.setattr(worker, "_ATTEMPTS_BEFORE_HALT", 3)
    script.before = failing_on("", KeyError())
    with running(settings) as casemill:
        casemill.store.execute("RENAME TABLE dead_letters TO elsewhere")
        send(casemill, "a")
        wait_until(lambda: "has halted" in caplog.text, "the step to halt")
        reply = casemill.client().get("/readyz")
        assert (reply.status_code, "UNKNOWN_TABLE" in reply.text) == (500, True)
        casemill.store.execute("RENAME TABLE elsewhere TO dead_letters")
    script.before = lambda keys: None
    with running(settings) as casemill:
        casemill.settle()
        assert arrived(casemill) == ["a"]


def test_progress_stands_still_while_a_step_lags(settings, script):
    with running(settings, serving=True) as casemill:
        script.gate.clear()
        send(casemill, "a")
        sent = casemill.clock()
        ticks = len(script.ticks)
        wait_until(lambda: len(script.ticks) > ticks + 50, "some ticks")
        held = [tick.settled_until for _, tick in script.ticks if tick.settled_until]
        script.gate.set()
        assert all(moment <= sent for moment in held)
        wait_until(lambda: (script.ticks[-1][1].settled_until or sent) > sent, "progress")


def test_an_hourly_tick_that_fails_is_repeated_and_shows_only_while_it_keeps_failing(
    settings, script, monkeypatch
):
    monkeypatch.setattr(worker, "_FIRST_TICK_PAUSE_SECONDS", 0.01)
    turns = queue.Queue()
    script.tick_seconds, script.on_tick = 3600, lambda: turns.get(timeout=120)()

    def fail():
        raise KeyError

    with running(settings, serving=True) as casemill:
        ready, seen = casemill.client(), queue.Queue()
        turns.put(fail)
        for _ in range(3):
            turns.put(lambda: seen.put(ready.get("/readyz")) or fail())
        turns.put(lambda: None)
        replies = [seen.get(timeout=120) for _ in range(3)]
        assert [reply.status_code for reply in replies] == [200, 200, 500]
        assert "second failed in its periodic work" in replies[-1].text
        wait_until(lambda: ready.get("/readyz").is_success, "the repeated tick to clear the fault")
        assert len(script.ticks) == 1
