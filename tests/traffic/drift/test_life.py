import re

import pytest

from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Tick
from casemill.platform.tables.data_quality import DataFault
from casemill.traffic.drift.tables.alerts import open_pages
from tests.support.browser import console_page
from tests.support.drift_traffic import HOUR, START, Mood
from tests.support.listeners import listening

CALM, BROKEN = Mood(100), Mood(200, rates={"error": 0.5})


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr("casemill.traffic.drift.paging.stage.WAIT_SECONDS", 60)
    with listening() as server:
        yield server


@pytest.fixture
def settings(tmp_path, receiver):
    hook = {"webhook_url": receiver.url, "webhook_token": "shared"}
    return Settings(data_dir=tmp_path / "data", drift=hook)


def test_calls_to_loopback_keep_their_tokens_from_a_proxy(casemill, feeder, receiver, dead_proxy):
    feeder.store([CALM] * 8 + [BROKEN] * 2, origin="live")
    feeder.tick_at(10)
    casemill.tick()
    assert [post.headers["Authorization"] for post in receiver.posts] == ["Bearer shared"]
    assert casemill.cli("drift", "signals").code == 0


@pytest.mark.trial
def test_an_alert_is_posted_until_it_arrives_and_accepting_it_makes_a_new_normal(casemill, feeder, receiver):
    feeder.store([CALM] * 8 + [BROKEN] * 12, origin="live")
    receiver.status = 503
    feeder.tick_at(10)
    receiver.status = 200
    for _ in range(2):
        casemill.clock.advance(minutes=1)
        casemill.tick()
    (firing,) = receiver.bodies
    (page,) = open_pages(casemill.store)
    assert (firing["version"], firing["status"]) == ("4", "firing")
    assert firing["alerts"][0]["labels"]["severity"] == "page"

    viewer = casemill.token_for("vic", "viewer")
    assert casemill.cli("drift", "ack", page.alert_id, "--why", "On it", token=viewer).code == 2
    assert casemill.cli("drift", "ack", page.alert_id, "--why", "Ask jo@example.com").code == 0
    assert [alert.state for alert in open_pages(casemill.store)] == ["acknowledged"]
    assert casemill.cli("drift", "accept", page.alert_id, "--why", "A stricter validator").code == 0
    for path in ("/v1/drift/alerts", f"/v1/drift/alerts/{page.alert_id}", f"/drift/alerts/{page.alert_id}"):
        assert "stricter" in casemill.http.get(path).text
        assert "stricter" not in casemill.client(viewer).get(path).text
    assert "already accepted" in casemill.cli("drift", "resolve", page.alert_id, "--why", "Late").err
    feeder.tick_at(20)

    shown = casemill.cli("drift", "show", page.alert_id).out
    assert "A stricter validator" in shown
    assert re.search(r"After +[45]\d(\.\d)?% \(95% interval [\d.]+% to [\d.]+%", shown)
    assert re.search(r"Error rate +all traffic +[\d.]+% .* steady", casemill.cli("drift", "signals").out)
    assert "jo@example.com" not in shown
    assert [alert["state"] for alert in feeder.alerts()] == ["accepted"]
    assert [body["alerts"][0]["fingerprint"] for body in receiver.bodies] == [
        firing["alerts"][0]["fingerprint"]
    ] * 2
    assert receiver.bodies[1]["status"] == "resolved"
    (errors,) = (
        r
        for r in casemill.cli("drift", "signals", "--json").rows
        if (r["signal"], r["slice"]) == ("error", None)
    )
    assert (errors["verdict"], errors["expected"]) == ("steady", pytest.approx(0.5, abs=0.05))


def test_data_quality_events_take_the_same_path(casemill, feeder):
    feeder.store([CALM] * 10, origin="live")
    casemill.store.insert(
        [
            DataFault(kind="privacy_flag", subject="smp_1", reason="flagged", at=START + HOUR),
            *(
                DataFault(
                    kind="rejected", subject=f"b{hour}", reason="schema", count=40, at=START + hour * HOUR
                )
                for hour in (8, 9)
            ),
        ]
    )
    feeder.tick_at(10)
    assert [(a["signal"], a["state"]) for a in feeder.alerts()] == [
        ("rejected", "page"),
        ("privacy_flag", "resolved"),
    ]


def test_a_pin_needs_windows_and_holds_the_reference(casemill, feeder):
    feeder.store([CALM] * 6 + [Mood(100, rates={"citation": 0.9})] * 8, origin="live")
    feeder.tick_at(13)
    assert (
        "holds 2 closed windows"
        in casemill.cli("drift", "pin", START.date(), START + 2 * HOUR, "--why", "x").err
    )
    assert (
        casemill.cli("drift", "pin", START.date(), f"{START.date()}T06:00", "--why", "The launch").code == 0
    )
    feeder.tick_at(14)
    cited = next(
        row for row in casemill.cli("drift", "signals", "--json").rows if row["signal"] == "citation"
    )
    assert cited["expected"] == pytest.approx(0.4, abs=0.06)
    for path in ("/v1/drift/series", "/drift"):
        assert "The launch" in casemill.http.get(path).text
        assert "The launch" not in casemill.as_role("viewer").http.get(path).text
    casemill.cli("drift", "unpin", "--why", "Over")
    assert "rolling" in casemill.cli("drift", "series").out


def test_a_tick_with_nothing_due_reads_no_requests(casemill, feeder, monkeypatch):
    feeder.store([CALM], origin="live")
    feeder.tick_at(1)
    (step,) = (step for step in casemill.application.stages if step.name == "drift")
    asked, query = [], casemill.store.query
    monkeypatch.setattr(
        casemill.store, "query", lambda sql, **given: asked.append(sql) or query(sql, **given)
    )
    step.tick(Tick(casemill.clock(), casemill.clock()))
    assert asked
    assert not [sql for sql in asked if "requests" in sql]


def test_lag_holds_a_window_open(casemill, feeder):
    feeder.store([CALM] * 3, origin="live")
    (step,) = (step for step in casemill.application.stages if step.name == "drift")
    step.tick(Tick(START + 9 * HOUR, settled_until=START + 1.5 * HOUR))
    assert [row["windows"] for row in casemill.cli("drift", "series", "--json").rows] == [1]


@pytest.mark.trial
def test_the_console_leads_from_the_overview_to_an_alert_and_its_samples(casemill, feeder):
    tenant = "<b>outlet"
    shares = {"tenant": {"cedar": 0.6, tenant: 0.4}}
    calm, broken = Mood(100, shares=shares), Mood(200, 1, {"error": 0.6}, f"tenant={tenant}", shares)
    with console_page(casemill, "sam", "curator") as page:
        assert "No traffic has arrived yet" in page.inner_text("main")
        page.goto("/drift")
        assert "Too little data" in page.inner_text("main")
        feeder.store([calm] * 8 + [broken] * 2, origin="live", text=True)
        feeder.tick_at(10)

        page.reload()
        page.locator(".heat a.moved").press("Enter")
        page.get_by_role("heading", name=f"Error rate in tenant={tenant}").wait_for()
        assert page.locator("svg.chart .band").count()
        page.goto("/")
        assert "1 confirmed incident" in page.inner_text(".verdict")
        page.locator(".alerts a").first.press("Enter")
        page.get_by_label("Reason or note").fill("Rolling back")
        page.get_by_role("button", name="Acknowledge").press("Enter")
        page.get_by_role("cell", name="Rolling back").wait_for()
        assert [(c["state"], c["by"]) for c in feeder.alerts()[0]["history"]][-1] == ("acknowledged", "sam")
        alert_id = feeder.alerts()[0]["alert_id"]
        assert casemill.cli("drift", "ack", alert_id, "--why", "The vendor knows").code == 0
        page.get_by_label("Reason or note").fill("Done")
        page.get_by_role("button", name="Resolve").press("Enter")
        page.get_by_text("This alert has changed since you opened it").wait_for()
        assert page.get_by_label("Reason or note").input_value() == "Done"
        assert "The vendor knows" in page.inner_text("main")
        assert casemill.http.get(page.locator("#samples a").first.get_attribute("href")).is_success


def test_a_server_that_has_been_idle_judges_its_first_backfill_at_once(casemill, feeder):
    feeder.tick_at(12)
    feeder.store([CALM] * 8 + [BROKEN] * 4, origin="live")
    casemill.tick()
    assert [(alert["signal"], alert["state"]) for alert in feeder.alerts()] == [("error", "page")]
