"""Lag, a wrong clock and our own downtime neither look like drift nor hide it."""

import time
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from casemill.lib.errors import Unavailable
from casemill.traffic.ingest import uptime
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from casemill_contracts.events.traffic import ImportClosed
from tests.support.drift_traffic import HOUR, START
from tests.support.rows import request_row
from tests.traffic.drift.live import DAY, Server

SHOP, BOT = {"input_tokens": 100, "tenant": "acme"}, {"input_tokens": 900, "tenant": "birch"}


@pytest.fixture
def server(settings):
    with Server(settings) as server:
        yield server


def both(server, start, end, errors=0.0, **options):
    server.send("shop", start, end, errors=errors, **SHOP, **options)
    server.send("bot", start, end, **BOT, **options)


@pytest.fixture
def restarted(server):
    """A day of two applications, and then four hours in which we were down."""
    both(server, 0, 26.05)
    server.tick(26)
    server.start(30)
    server.tick(30)
    return server


def test_the_hours_of_our_downtime_are_judged_once_the_queue_comes(restarted):
    server, delivered = restarted, 30.7
    assert server.alerts() == []
    both(server, 26.05, 27, arriving=delivered)
    both(server, 27, delivered, errors=0.5, arriving=delivered)
    server.tick(delivered)
    assert server.alerts() == [("error", "app=shop", "page")]
    assert [server.judged()[hour] for hour in range(25, 30)] == [120] * 5


@pytest.mark.trial
def test_downtime_is_no_silence_when_nothing_was_queued_and_a_real_one_still_pages(restarted):
    server = restarted
    both(server, 30, 33)
    server.tick(33)
    assert server.alerts() == []
    server.start(33.08)
    server.tick(35)
    (alert,) = server.rows("drift")
    assert (alert["state"], alert["summary"][:13]) == ("page", "Silent source")


def test_ratings_that_come_hours_after_their_windows_closed_still_page(server):
    def rate(hour, bad, arriving):
        server.casemill.store.insert(
            FeedbackRow(
                feedback_id=f"f{n}",
                target=f"r{n}",
                type="rating",
                value=n % 10 >= bad,
                origin="live",
                given_at=START + arriving * HOUR,
                arrived_at=START + arriving * HOUR,
            )
            for n in range(60 * hour, 60 * hour + 60)
        )

    server.send("shop", 0, 16)
    for hour in range(12):
        rate(hour, 1, arriving=hour + 1)
    server.tick(16)
    assert server.alerts() == []
    for hour in (12, 13):
        rate(hour, 8, arriving=hour + 4.5)
        server.send("shop", hour + 4, hour + 5)
        server.tick(hour + 5)
    assert server.alerts() == [("low_rating", None, "page")]

    written = "SELECT written_at FROM drift_profiles WHERE position < 18 ORDER BY position"
    before = server.casemill.store.query(written)
    server.send("shop", 18, 19)
    server.tick(19)
    assert server.casemill.store.query(written) == before


def test_a_tenant_that_the_settings_name_keeps_the_reference_of_its_hash(server):
    def traffic(start, end, tenant, errors):
        server.send("shop", start, end, tenant=tenant, errors=errors)
        server.send("shop", start, end, tenant="other")
        server.tick(end)

    traffic(0, 26, server.casemill.context.key.pseudonym("Robert Bosch"), 0)
    privacy = server.settings.privacy.model_copy(update={"organisations": ("Robert Bosch",)})
    server.settings = server.settings.model_copy(update={"privacy": privacy})
    server.start(26.08)
    traffic(26, 29, "Robert Bosch", 0.5)
    assert [alert[:2] for alert in server.alerts()] == [("error", "tenant=Robert Bosch")]


def test_an_outage_of_kafka_is_downtime_though_no_process_stopped(server):
    both(server, 0, 26.05)
    server.tick(26)
    with mock.patch.object(server.casemill.context.pipeline, "ping", side_effect=Unavailable("away")):
        server.tick(29)
    with mock.patch.object(uptime, "time", mock.Mock(time=lambda: time.time() + 3 * 3600)):
        server.tick(29)
    assert (server.alerts(), max(server.judged())) == ([], 26)


@pytest.mark.trial
def test_a_slow_queue_holds_up_no_other_application_and_is_judged_as_it_comes(restarted):
    server = restarted
    server.send("shop", 26.05, 30, arriving=30.1, **SHOP)
    for step in range(12):
        now, sent = 30.25 + step / 4, 26.05 + step / 2
        server.send("shop", now - 0.25, now, errors=0.5, **SHOP)
        server.send("bot", sent, sent + 0.5, arriving=now + 0.04, **BOT)
        server.tick(now)
    assert server.alerts() == [("error", "app=shop", "page")]
    assert "The newest requests of bot are dated about 60 minutes before" in server.overview()
    server.send("bot", 32.05, 33.1, arriving=33.1, **BOT)
    server.tick(33.1)
    assert server.alerts() == [("error", "app=shop", "page")]
    assert [server.judged()[hour] for hour in range(26, 33)] == [120] * 7


def test_a_silence_that_was_only_a_senders_lag_is_resolved_and_its_hours_are_judged(server):
    both(server, 0, 26)
    server.send("bot", 26, 29, **BOT)
    server.tick(29)
    assert ("volume", "page") in [(signal, state) for signal, _, state in server.alerts()]
    server.send("shop", 26, 29.1, errors=0.5, arriving=29.1, **SHOP)
    server.tick(29.1)
    found = {signal: state for signal, _, state in server.alerts()}
    assert (found["volume"], found["error"]) == ("resolved", "page")


@pytest.mark.trial
@pytest.mark.parametrize(
    ("behind", "wrong_from", "said"),
    [
        (DAY, 26, "A clock of bot is about 24 hours behind"),
        (-DAY, 26, "A clock of bot is about 24 hours ahead"),
        (HOUR, 0, "A clock of bot is about 60 minutes behind"),
    ],
)
def test_an_application_with_a_wrong_clock_is_shown_and_judged_and_so_are_the_others(
    server, behind, wrong_from, said
):
    def run(start, end, shop=0.0, bot=0.0):
        skew = behind if start >= wrong_from else timedelta()
        server.send("shop", start + 0.05, end + 0.05, errors=shop, **SHOP)
        server.send("bot", start + 0.05, end + 0.05, errors=bot, rate=120, behind=skew, **BOT)
        server.tick(end)

    run(0, 26)
    run(26, 27)
    run(27, 28)
    assert server.alerts() == []
    assert said in server.overview()
    assert said in server.casemill.cli("drift").out
    assert [row["state"] for row in server.rows("drift", "sources")] == ["wrong_clock", "on_time"]
    run(28, 30, shop=1)
    assert server.alerts() == [("error", "app=shop", "page")]
    run(30, 36)
    run(36, 39, bot=0.5)
    assert server.alerts() == [("error", "app=bot", "page"), ("error", "app=shop", "resolved")]

    wrong_from = 99
    run(39, 42, bot=0.5)
    assert len(server.alerts()) == 2
    assert "clock" not in server.overview()


@pytest.mark.trial
def test_sampling_is_not_held_up_by_a_wrong_clock_and_loses_no_request(server):
    server.send("shop", 0, 24.2, rate=10)
    server.send("bot", 0, 24.2, rate=20, behind=DAY)
    server.send("till", 0, 24, rate=10, started_at=datetime(1980, 1, 1, tzinfo=UTC))
    server.send("mail", 0, 24.2, rate=10, behind=-300 * DAY)
    server.tick(24.15)
    server.casemill.tick()
    frames = [(f["window_start"][:10], f["population"]) for f in server.rows("samples", "frames")]
    assert frames[-1] == (str(START.date()), 1200)
    assert server.judged() == dict.fromkeys(range(24), 50)


@pytest.mark.trial
def test_the_overview_stays_live_beside_an_import_and_says_when_traffic_has_stopped(server):
    def import_old_file(name):
        rows = (
            request_row(
                f"{name}{n}",
                origin="import",
                started_at=START - 2 * DAY + n * HOUR / 60,
                arrived_at=server.clock(),
                error="Timeout" if n > 1260 else None,
            )
            for n in range(1440)
        )
        server.casemill.commit(rows, [ImportClosed(closed_at=server.clock() + timedelta(seconds=9))])

    both(server, 0, 0.5)
    server.tick(0.45)
    import_old_file("first")
    assert "Too little data to tell" in server.overview()

    both(server, 0.5, 10.05)
    server.tick(10)
    server.clock.advance(minutes=1)
    import_old_file("second")
    page = server.overview()
    assert "Live traffic, in windows" in page
    assert "Nothing is drifting" in page
    assert "Error rate rose" in page.partition("Imported traffic")[2]
    assert {row["slice"] for row in server.rows("drift", "signals")} >= {"app=bot"}

    server.send("bot", 10.05, 12.05, **BOT)
    server.tick(12)
    assert f"No traffic from shop since {START.date()} 10:02" in server.overview()
    assert "No traffic from shop" in server.casemill.cli("doctor").out
    for hour in (14, 80):
        server.tick(hour)
        assert f"No traffic since {START.date()} 12:02" in server.overview()


@pytest.mark.trial
def test_resolving_is_not_undone_by_the_traffic_from_before_it(server):
    both(server, 0, 26)
    both(server, 26, 28.7, errors=0.5)
    server.tick(28.65)
    (alert,) = server.rows("drift")
    assert server.casemill.cli("drift", "resolve", alert["alert_id"], "--why", "Rolled back").code == 0
    both(server, 28.7, 32)
    for hour in (29, 32):
        server.tick(hour)
        assert server.alerts() == [("error", "app=shop", "resolved")]

    both(server, 32, 34.5, errors=0.5)
    server.tick(34.4)
    server.casemill.cli("drift", "resolve", server.rows("drift")[0]["alert_id"], "--why", "Too soon")
    both(server, 34.5, 37, errors=0.5)
    server.tick(37)
    assert [state for *_, state in server.alerts()] == ["page", "resolved", "resolved"]
