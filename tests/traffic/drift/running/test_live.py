"""The fast path on live traffic: from the first minutes, through restarts, and under people's decisions."""

from unittest import mock

import pytest

from casemill.platform.stage import Tick
from casemill.traffic.drift.fast.running.live import LiveRun
from casemill.traffic.drift.tables.alerts import AlertChangeRow, AlertRow, open_pages
from casemill.traffic.drift.tables.fast import FastRow
from tests.support.drift_traffic import START
from tests.traffic.drift.live import MINUTE
from tests.traffic.drift.running.minutes import TENANTS, requests

ACME, BIRCH, ALL = {"acme": 0.5}, {"birch": 0.5}, dict.fromkeys(TENANTS, 1)
PAGED, OVER = ("tenant=acme", ["page"]), ("tenant=acme", ["page", "resolved"])


@pytest.mark.trial
def test_a_young_installation_pages_resolves_and_pages_again(server):
    server.run(5)
    assert "No large change" in server.overview()
    assert "The fast path watches" in server.casemill.cli("drift").out
    server.run(3, ACME)
    assert server.stories() == [PAGED]
    assert [alert.slice for alert in open_pages(server.casemill.store)] == ["tenant=acme"]
    metrics = server.casemill.client().get("/metrics").text
    assert 'casemill_drift_open_alerts{origin="live",signal="error",state="page"} 1.0' in metrics
    judged = server.casemill.context.metrics.get_sample_value("casemill_drift_fast_judged_timestamp_seconds")
    assert judged == (START + 8 * MINUTE).timestamp()
    server.run(8)
    assert server.stories() == [OVER]
    server.run(4, ACME)
    assert server.stories() == [OVER, PAGED]


def test_a_blip_does_not_page(server):
    server.run(10, every=10)
    server.run(0.9, ALL, every=0.3)
    server.run(5)
    assert server.stories() == []


@pytest.mark.trial
def test_a_second_tenant_is_not_hidden_by_an_acknowledged_page(server):
    server.run(10, every=10)
    server.run(4, ACME)
    server.decide("acknowledge")
    server.run(4, ACME | BIRCH)
    assert server.stories() == [("tenant=acme", ["page", "acknowledged"]), ("tenant=birch", ["page"])]


@pytest.mark.parametrize(
    ("action", "then", "later"), [("resolve", {}, []), ("resolve", ACME, [PAGED]), ("accept", ACME, [])]
)
@pytest.mark.trial
def test_only_what_goes_on_after_it_was_resolved_pages_again(server, action, then, later):
    server.run(10, every=10)
    server.run(4, ACME)
    server.decide(action)
    server.restart()
    server.run(8, then)
    assert server.stories()[1:] == later


@pytest.mark.trial
def test_restarts_neither_lose_nor_double_an_incident(server):
    server.run(7)
    for _ in range(4):
        server.run(1, ACME)
        server.restart()
    assert server.stories() == [PAGED]
    server.run(8)
    assert server.stories() == [OVER]


@pytest.mark.parametrize("kind", [FastRow, AlertChangeRow, AlertRow])
def test_a_crash_at_any_write_gives_one_alert(server, kind):
    server.run(10, every=10)
    store, insert = server.casemill.store, server.casemill.store.insert
    store.insert(requests(10, 14, ACME))

    def crashing(rows):
        for row in rows:
            if isinstance(row, kind):
                raise OSError
            insert([row])

    with mock.patch.object(store, "insert", crashing), pytest.raises(OSError):  # noqa: PT011
        server.look(14)
    server.run(1, ACME)
    assert server.stories() == [PAGED]
    assert len(store.where(AlertChangeRow)) == 1


def test_a_worker_that_leads_again_takes_up_what_the_other_did(server):
    server.run(10, every=10)
    other = LiveRun(server.casemill.context)
    server.casemill.store.insert([*requests(10, 14, ACME), *requests(14, 24)])
    other.advance(START + 14 * MINUTE)
    assert server.stories() == [PAGED]
    server.minute = 14
    server.decide("accept")
    other.advance(START + 15 * MINUTE)
    server.look(12)  # its view of Kafka is older
    server.look(24)
    (row,) = server.casemill.store.where(FastRow)
    assert [each.accepted for each in row.episodes] == [True]
    assert len(server.stories()) == 1


def test_an_upgrade_pages_for_what_goes_on_and_not_for_what_is_over(server):
    server.casemill.store.insert(
        [*requests(0, 10), *requests(10, 15, BIRCH), *requests(15, 40), *requests(40, 45, ACME)]
    )
    server.look(45)
    assert server.stories() == [PAGED]


def test_a_request_whose_spans_come_one_by_one_counts_once_as_what_it_became(server):
    server.run(10, every=10)
    for minute in range(10, 14):
        began = [row.model_copy(update={"error": None}) for row in requests(minute, minute + 1)]
        ended = [row.model_copy(update={"version": 2}) for row in requests(minute - 1, minute, {"acme": 1})]
        server.casemill.store.insert([*began, *began, *(ended if minute > 10 else ())])
        server.look(minute + 1)
    server.run(1, {"acme": 1})
    (alert,) = server.rows("drift")
    assert alert["slice"] == "tenant=acme"
    assert 0 < alert["after"]["count"] <= 5 * 60


def test_a_backfill_of_an_old_incident_is_no_incident_now(server):
    server.run(10, every=10)
    for minute in range(10, 15):
        server.casemill.store.insert(requests(minute, minute + 1, ALL, app="old", behind=5000 - 30 * minute))
        server.run(1)
    server.run(8)
    assert server.stories() == []


@pytest.mark.trial
def test_silence_pages_but_not_our_downtime_or_a_sender_that_is_behind(server):
    server.run(30, every=15)
    server.restart(down=20)
    server.look(50)
    server.run(15, every=5)
    server.run(20, every=4, behind=45)
    server.run(35, every=12)
    assert server.stories() == []
    server.look(124)
    (alert,) = server.rows("drift")
    assert (alert["state"], alert["summary"][:13]) == ("page", "Silent source")
    assert alert["before"]["value"] == pytest.approx(180, rel=0.3)


def test_our_own_backlog_is_no_silence_and_hides_nothing(server):
    server.run(30, every=15)
    (step,) = (each for each in server.casemill.application.stages if each.name == "drift.fast")
    server.look(45, ["ingest.heartbeat"])
    server.casemill.application.runner.tick(step, Tick(server.clock(), START + 30 * MINUTE))
    assert server.stories() == []
    assert "has not been checked for large changes since" in server.overview()
    server.casemill.store.insert([*requests(30, 40), *requests(40, 45, ACME)])
    server.look(45)
    assert server.stories() == [PAGED]


@pytest.mark.trial
def test_a_wrong_clock_hides_no_incident(server):
    server.run(16, every=2, behind=24 * 60)
    server.run(4, ACME, behind=24 * 60)
    assert server.stories() == [PAGED]


@pytest.mark.trial
def test_a_steady_server_writes_every_five_minutes_and_reads_once_a_step(server):
    server.run(10, every=10)
    store, before = server.casemill.store, server.casemill.store.where(FastRow)[0].revision
    server.run(10, every=0.5)
    assert store.where(FastRow)[0].revision == before + 2
    with mock.patch.object(store, "query", side_effect=AssertionError):
        server.look(20.1, ["drift.fast"])
