"""A long trace that grows is assembled less often, and never left behind."""

from datetime import timedelta

import pytest

from casemill.platform.stage import Tick
from casemill.traffic.assembly import stage
from casemill.traffic.assembly.putting_off import LEAST, Accounts
from casemill_contracts.events.traffic import FragmentStored
from casemill_contracts.topics import REDACTED
from tests.support.harness import running
from tests.support.otlp import NOON, chat, export, span

ROOT = 9999


def send(casemill, *spans):
    """Waits for assembly to take them, as it would anyway, without asking it to hurry."""
    casemill.api.post("/v1/traces", export(*spans))
    assert casemill.application.transport.settle(60, [REDACTED], {})


def call(number, **more):
    return span(number + 1, chat(f"Step {number}?", **more), parent=ROOT, start=number)


def shown(casemill, field="model_calls"):
    (row,) = casemill.api.rows("/v1/requests")
    return row[field]


@pytest.fixture
def behind(casemill, monkeypatch):
    """How many calls were sent, of which the last few are put off."""
    now = casemill.clock()
    monkeypatch.setattr(casemill.context, "now", lambda: now)
    send(casemill, *map(call, range(LEAST)))
    send(casemill, call(LEAST))
    assert shown(casemill) == LEAST + 1
    for number in range(LEAST + 1, LEAST + 6):
        send(casemill, call(number))
    assert shown(casemill) < LEAST + 6
    return LEAST + 6


def test_the_clock_brings_it_up_to_date_once_and_no_sooner(casemill, behind):
    assembly = next(each for each in casemill.application.stages if isinstance(each, stage.Assembly))

    def events_after(seconds):
        return assembly.tick(Tick(casemill.context.now() + timedelta(seconds=seconds), None)).events

    assert events_after(0) == []
    casemill.context.pipeline.commit("test", stage.Outcome(events=events_after(30)))
    assert casemill.application.transport.settle(60, [REDACTED], {})
    assert (shown(casemill), events_after(60)) == (behind, [])


def test_whoever_waits_for_the_pipeline_gets_all_of_it(casemill, behind):
    casemill.api.settle()
    assert shown(casemill) == behind


def test_a_restart_does_not_forget_it(casemill, behind, settings):
    casemill._stack.close()
    with running(settings) as again:
        assert shown(again) < behind
        again.settle()
        assert shown(again) == behind


@pytest.mark.parametrize(
    ("last", "more"),
    [
        (span(ROOT, seconds=999), 0),
        (call(900, user__id="u1"), 1),
        (call(900) | {"status": {"code": 2}}, 1),
    ],
    ids=["root", "user", "failure"],
)
def test_an_end_an_owner_or_a_failure_is_not_put_off(casemill, behind, last, more):
    send(casemill, last)
    assert shown(casemill) == behind + more


def test_what_is_read_again_grows_with_the_spans_and_not_with_their_square():
    accounts, read, longest = Accounts(timedelta(hours=1)), 0, timedelta()
    events = [FragmentStored(trace_key="key", owners=1)]
    for size in range(LEAST, 10_000):
        now = NOON + timedelta(seconds=size / 10)
        if (wait := accounts.due_at("key", events, now) - now) <= timedelta():
            accounts.assembled("key", size, events, now)
            read += size
        longest = max(longest, wait)
    assert 10_000 < read < 20 * 10_000
    assert longest <= timedelta(seconds=100)
