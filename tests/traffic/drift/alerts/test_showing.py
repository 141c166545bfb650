import shlex

import pytest

from casemill.traffic.drift.views.minutes import by_the_minute
from tests.support.browser import console_page
from tests.traffic.drift.alerts.incidents import MINUTE, every

TENANT = "<b>outlet & $HOME"


@pytest.fixture
def alert(scene):
    """On an installation a quarter of an hour old, where no window has closed."""
    usual = {"tenant": TENANT, "user_id": lambda n: f"u{n // 4}", "text": True}
    scene.send(-5, 0, 100, model="small", latency_ms=800, **usual)
    scene.send(
        0, 10, 200, model="small-2", latency_ms=every(2, 4000, 90), error=every(2, None, "Timeout"), **usual
    )
    return scene.alert("latency", f"tenant={TENANT}", levels=(800, 4000), until=9)


def test_the_commands_that_show_prints_give_the_alerts_own_counts(casemill, alert):
    shown = casemill.cli("drift", "show", alert.alert_id).out
    assert "Still going on at" in shown
    assert "90 of 180 requests, 90 sessions, 45 users" in shown
    assert "Error Timeout: 0% to 50% of requests" in shown
    commands = [
        shlex.split(line.partition("casemill")[2]) for line in shown.splitlines() if "casemill " in line
    ]
    listed, compared, examples = (casemill.cli(*each, "--json").rows for each in commands[:3])
    assert (len(listed), [row["requests"] for row in compared]) == (90, [100, 180])
    assert {(row["shows"], row["opening"]) for row in examples} == {("4,000 ms", "Where is my order?")}
    viewed = casemill.cli(*commands[2], "--json", token=casemill.token_for("vic", "viewer")).rows
    assert [row["opening"] for row in viewed] == [None] * 10
    casemill.clock.advance(minutes=10)
    assert "but not yet confirmed to be over" in casemill.cli("drift", "show", alert.alert_id).out


def test_the_chart_follows_the_signal_by_the_minute_and_shows_a_silence_as_nothing(scene):
    scene.onset = scene.onset.replace(second=0)
    calls = {"tenant": "acme", "tools": ("refund", "search")}
    scene.send(-2, 0, 20, **calls, failed_tools=("search",))
    scene.send(0, 2, 20, **calls, failed_tools=every(2, ("refund",), ()))
    failing = scene.alert("tool_failure", "tenant=acme", overlaps=("tool=refund",), until=2)
    assert [each.value for each in by_the_minute(scene.context, failing)[:5]] == [0, 0, 0.5, 0.5, None]
    silence = scene.alert("volume", "app=shop", levels=(10, 0), silent=True)
    assert [each.value for each in by_the_minute(scene.context, silence)[2:6]] == [10, 10, 0, 0]
    assert silence.summary == "Silent source: no requests in app=shop, where 10 a minute are usual"
    assert (silence.affected, silence.apps) == (None, ("shop",))
    assert "by the minute" in scene.casemill.http.get(f"/drift/alerts/{silence.alert_id}").text


@pytest.mark.trial
def test_on_a_phone_a_fresh_alert_is_read_noted_muted_and_stays_current(casemill, scene, alert):
    def previews():
        return casemill.store.scalar("SELECT count() FROM audit WHERE action = 'request.preview'")

    def refreshed(until):
        while not page.get_by_text(until).count():
            page.clock.fast_forward(15_000)
            page.wait_for_timeout(100)
            assert next(patience)

    patience = iter(range(300, -1, -1))
    with console_page(casemill, "sam", "curator") as page:
        page.set_viewport_size({"width": 390, "height": 800})
        page.clock.install()
        page.goto(alert.compare_path)  # its range of time is remembered
        page.goto("/")
        scene.onset += 9.5 * MINUTE
        scene.alert("cost", levels=(0.01, 0.05), name="alr_cost")
        scene.onset = alert.began_at
        refreshed("2 confirmed incidents")
        page.goto("/drift")
        page.get_by_role("link", name="Latency rose").click()
        assert page.locator("#minutes svg.chart").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.get_by_role("button", name="Acknowledge").bounding_box()["y"] < 750

        page.get_by_label("Reason or note").fill("Looking")
        page.keyboard.press("Enter")
        page.locator("#history").get_by_text("Looking").wait_for()

        read = previews()
        page.get_by_label("Reason or note").fill("On it")
        casemill.cli("drift", "note", alert.alert_id, "The vendor knows")
        refreshed("The vendor knows")
        assert (previews(), page.inner_text("#samples").count("Where is my order?")) == (read, 10)
        scene.alert("error", f"tenant={TENANT}", name=alert.alert_id, state=None)
        refreshed("It was “Latency rose")
        assert "Its headline changed at" in page.inner_text("main")
        assert page.locator("#samples .badge").all_inner_texts() == ["Timeout"] * 10
        page.get_by_role("button", name="Acknowledge").click()
        page.locator("#history").get_by_text("On it").wait_for()

        page.get_by_label("Reason or note").fill("Ask jo@example.com")
        page.keyboard.press("Enter")
        page.get_by_text("Not saved yet").wait_for()
        page.get_by_text("Mute for a while").click()
        page.locator("#mute select").select_option("4h")
        page.get_by_label("Reason", exact=True).fill("A load test")
        page.get_by_role("button", name="Mute", exact=True).click()
        page.get_by_role("heading", name="Muted until").wait_for()
        assert f"Error rate in tenant={TENANT}" in page.inner_text("#mutes")

        page.goto("/drift")
        assert page.locator("#alerts tbody tr").first.get_attribute("id") == "alr_cost"
        page.get_by_role("button", name="End now").click()
        page.get_by_text("Mute a signal or a slice").click()
        page.get_by_label("In the slice").fill("customer=acme")
        page.locator("#mute select[name=period]").select_option("1h")
        page.get_by_label("Reason", exact=True).fill("A load test")
        page.keyboard.press("Enter")
        page.get_by_text("with one of these dimensions").wait_for()
        page.get_by_label("In the slice").fill("tenant=acmee")
        page.keyboard.press("Enter")
        page.get_by_text("No request had matched tenant=acmee").wait_for()
    assert [each["slices"] for each in casemill.cli("drift", "mutes", "--json").rows] == [["tenant=acmee"]]


def test_a_page_says_only_what_was_looked_for_and_explains_a_hash(casemill, scene):
    def shown(*about, **evidence):
        return casemill.http.get(f"/drift/alerts/{scene.alert(*about, **evidence).alert_id}").text

    tenant = scene.context.redactor.identifier("jo@example.com")
    scene.send(-5, 10, 30, tenant=tenant, error="Timeout")
    failing = shown("error", f"tenant={tenant}", path="hourly")
    assert all(each in failing for each in ("privacy.organisations", "by the minute", "No new model"))
    silent = shown("volume", "app=shop", levels=(10, 0), silent=True)
    assert "See the last requests" in silent
    assert not any(
        each in silent for each in ("privacy.organisations", "Examples", "No new model", "observed")
    )
