"""What both paths see is one alert."""

from unittest import mock

import pytest

from casemill.traffic.drift.hourly.monitor import Monitor
from casemill.traffic.drift.signals import Cell
from casemill.traffic.drift.tables.profiles import readings
from tests.support.drift_traffic import HOUR, START
from tests.traffic.drift.running.minutes import requests

LARGE, SUBTLE = {"acme": 0.7}, {"acme": 0.12}


@pytest.fixture
def server(server):
    """Eight calm hours, in which the hourly path has begun to judge."""
    server.pace = 0.75
    server.run(8 * 60 + 5, every=1000)
    return server


@pytest.mark.trial
def test_a_short_incident_is_not_raised_again_by_the_hourly_path_and_is_no_reference(server):
    server.run(40, every=40)
    server.run(30, LARGE, every=10)
    server.run(20, every=5)
    assert server.stories() == [("tenant=acme", ["page", "resolved"])]
    server.run(13 * 60, every=300)
    assert server.stories() == [("tenant=acme", ["page", "resolved"])]
    cell = Cell("error", "", "tenant=acme")
    hours = readings(server.casemill.store, "live-3600s", START + 8 * HOUR, START + 24 * HOUR, [cell])
    assert min(each.value for each in hours[:2]) > 0.1
    assert hours[-1].expected < 0.015


@pytest.mark.trial
def test_a_long_incident_keeps_its_evidence_and_what_is_left_of_it_is_followed_hourly(server):
    server.run(130, LARGE, every=30)
    (alert,) = server.rows("drift")
    assert alert["after"]["value"] == pytest.approx(0.7, abs=0.05)
    server.run(20, SUBTLE, every=5)
    server.run(5 * 60, SUBTLE, every=100)
    assert server.stories() == [("tenant=acme", ["page"])]
    server.run(5 * 60, every=100)
    assert server.stories() == [("tenant=acme", ["page", "resolved"])]


@pytest.mark.trial
def test_a_thin_slice_that_still_looks_raised_is_not_resolved_at_the_first_look(server):
    server.run(10, LARGE, every=5)
    one_request = 4 / 60
    for start in (server.minute + 1.25 * n for n in range(16)):
        for span, rate in (((start, start + one_request), 1), ((start + one_request, start + 1.25), 0)):
            server.casemill.store.insert(requests(*span, {"acme": rate}, pace=server.pace))
    server.look(server.minute + 20)
    assert server.stories() == [("tenant=acme", ["page"])]


@pytest.mark.trial
def test_a_warning_that_the_fast_path_confirms_pages_under_its_id(server):
    server.run(60, {"acme": 0.07}, every=60)
    assert server.stories() == [("tenant=acme", ["warn"])]
    server.run(10, LARGE, every=5)
    assert server.stories() == [("tenant=acme", ["warn", "page"])]
    server.run(5 * 60, every=100)
    assert server.stories() == [("tenant=acme", ["warn", "page", "resolved"])]


@pytest.mark.trial
def test_a_subtle_move_in_a_second_tenant_is_not_hidden(server):
    server.run(10, LARGE, every=5)
    server.decide("acknowledge")
    server.run(120, LARGE | {"birch": 0.1}, every=60)
    assert {each[0] for each in server.stories()} == {"tenant=acme", "tenant=birch"}


@pytest.mark.trial
@pytest.mark.parametrize("order", [("drift", "drift.fast"), ("drift.fast", "drift")])
def test_whichever_path_catches_up_first_there_is_one_alert(server, order):
    server.casemill.store.insert(requests(485, 665, LARGE, pace=server.pace))
    server.look(665, ("ingest.heartbeat", *order))
    server.run(60, LARGE, every=60)
    ((slice_, states),) = server.stories()
    assert (slice_, states[-1]) == ("tenant=acme", "page")


def test_a_page_that_comes_while_windows_are_being_judged_is_not_raised_twice(server):
    server.casemill.store.insert(requests(485, 545, LARGE, pace=server.pace))
    judge = Monitor.judge

    def overtaken(*arguments):
        server.look(545, ["drift.fast"])
        return judge(*arguments)

    with mock.patch.object(Monitor, "judge", overtaken):
        server.look(545, ["ingest.heartbeat", "drift"])
    server.run(1, LARGE)
    assert server.stories() == [("tenant=acme", ["page"])]
    assert max(server.judged()) == 8


@pytest.mark.trial
def test_what_was_accepted_on_the_fast_path_is_the_hourly_paths_new_normal(server):
    server.run(10, LARGE, every=5)
    server.decide("accept")
    server.run(10 * 60, LARGE, every=300)
    assert server.stories() == [("tenant=acme", ["page", "accepted"])]
