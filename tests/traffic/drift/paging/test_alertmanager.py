"""Through a real Alertmanager, set up as the manual says, to a listener in PagerDuty's place."""

import base64
import re
import secrets
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.support.alertmanager import Alertmanager
from tests.support.tools import free_port, wait_until

MANUAL = (Path(__file__).parents[4] / "docs/reference/paging.md").read_text()


@pytest.fixture
def pagerduty(listen):
    return listen()


@pytest.fixture
def make_alertmanager(tmp_path, pagerduty):
    def make(name="alertmanager", *, only_pages=True, **route):
        config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
        (ours,), (to_pagerduty,) = config["route"]["routes"], config["receivers"][-1]["pagerduty_configs"]
        ours |= {"group_interval": "1s", **route}
        if not only_pages:
            del ours["matchers"]
        to_pagerduty |= {"url": pagerduty.url, "routing_key": secrets.token_hex(16)}
        return Alertmanager(tmp_path / name, config)

    return make


def events(pagerduty, count):
    wait_until(lambda: len(pagerduty.posts) >= count, f"{count} events at PagerDuty", 60)
    assert len({body["dedup_key"] for body in pagerduty.bodies}) == 1
    return [body["event_action"] for body in pagerduty.bodies]


def test_a_whole_life_is_one_incident_at_pagerduty(installation, make_alertmanager, pagerduty):
    with make_alertmanager() as manager, installation({"oncall": {"alertmanager": manager.url}}) as desk:
        desk.alert("a1", "warn", signal="latency", summary="Latency rose")
        desk.tick()
        assert manager.firing() == []

        desk.alert("a1", "page")
        desk.tick()
        assert events(pagerduty, 1) == ["trigger"]
        (first,), trigger = manager.firing(), pagerduty.bodies[0]
        assert trigger["payload"]["summary"] == "Error rate rose from 1% to 50% in tenant=acme"
        assert "96 sessions" in trigger["payload"]["custom_details"]["firing"]
        assert trigger["client_url"] == "https://casemill.example/drift/alerts/a1"
        assert (first["labels"]["severity"], first["labels"]["app"]) == ("page", "shop")
        assert datetime.fromisoformat(first["endsAt"]) > desk.clock() + timedelta(hours=23)

        desk.alert("a1", signal="tool_failure", summary="Tool failures rose", apps=("shop", "help"))
        assert desk.casemill.cli("drift", "ack", "a1", "--why", "A private remark").code == 0
        desk.tick(seconds=31)
        (later,) = manager.firing()
        assert later["fingerprint"] == first["fingerprint"]
        assert later["endsAt"] > first["endsAt"]
        assert [later["annotations"][name] for name in ("summary", "state")] == [
            "Tool failures rose",
            "acknowledged",
        ]
        assert "private" not in str(later)

        desk.change("a1", "resolved")
        desk.tick()
        assert events(pagerduty, 2) == ["trigger", "resolve"]
        assert manager.firing() == []


@pytest.mark.parametrize("only_pages", [True, False])
def test_a_warning_that_escalates_wakes_someone_and_leaves_nothing_firing(
    installation, make_alertmanager, pagerduty, only_pages
):
    with make_alertmanager(only_pages=only_pages) as manager:
        with installation({"oncall": {"alertmanager": manager.url, "min_severity": "warn"}}) as desk:
            for number, severity in enumerate(("warn", "page"), 1):
                desk.alert("a1", severity)
                desk.tick()
                assert [each["labels"]["severity"] for each in manager.firing()] == [severity]
                if number > only_pages:
                    events(pagerduty, number - only_pages)
            desk.change("a1", "resolved")
            desk.tick()
        assert events(pagerduty, 3 - only_pages) == ["trigger"] * (2 - only_pages) + ["resolve"]
        assert manager.firing() == []


def test_restarts_and_outages_of_either_side_lose_neither_a_page_nor_its_end(
    installation, make_alertmanager, pagerduty
):
    manager = make_alertmanager()
    receivers = {"oncall": {"alertmanager": manager.url}}
    with manager, installation(receivers) as desk:
        desk.alert("a1", "page")
        desk.tick()
        assert events(pagerduty, 1) == ["trigger"]
    with installation(receivers) as desk:
        with manager:
            assert manager.firing() == []
            desk.tick()
            assert events(pagerduty, 2) == ["trigger"] * 2

        desk.change("a1", "resolved")
        desk.tick()
        with manager:
            desk.tick(seconds=31)
            events(pagerduty, 3)
            desk.tick(seconds=61)
            assert events(pagerduty, 4) == ["trigger"] * 3 + ["resolve"]

        pagerduty.posts.clear()
        for state in ("page", "resolved"):
            desk.alert("a2", state)
            desk.tick()
    with manager, installation(receivers) as desk:
        desk.tick()
        assert events(pagerduty, 1) == ["trigger"]
        assert "was resolved" in pagerduty.bodies[0]["payload"]["custom_details"]["firing"]
        desk.tick(seconds=61)
        assert events(pagerduty, 2) == ["trigger", "resolve"]
        assert manager.firing() == []


def test_every_member_is_sent_to_and_one_that_was_away_hears_of_the_end(installation, listen, monkeypatch):
    password, members = f"{secrets.token_hex(8)}/@:", [listen(), listen()]
    monkeypatch.setenv("AM_PASSWORD", password)
    addresses = [each.url.replace("//", "//casemill:${AM_PASSWORD}@") + "/prefix/" for each in members]
    with installation({"oncall": {"alertmanager": [f"http://127.0.0.1:{free_port()}", *addresses]}}) as desk:
        desk.alert("a1", "page")
        desk.tick()
        for (post,) in (each.posts for each in members):
            assert (post.path, len(post.body)) == ("/prefix/api/v2/alerts", 1)
            assert (
                base64.b64decode(post.headers["Authorization"].split()[1]).decode() == f"casemill:{password}"
            )
        assert desk.deliveries("a1") == [("oncall", "page", "sent")]
        assert "member 1 of 3: no connection" in desk.casemill.cli("doctor").out

        members[1].status = 503
        desk.change("a1", "resolved")
        desk.tick()
        members[1].status = 200
        desk.tick(minutes=10)
        assert members[0].bodies[-1] == []
        (end,) = members[1].bodies[-1]
        assert datetime.fromisoformat(end["endsAt"]) < desk.clock()


def test_a_mute_withdraws_an_alert_which_returns_as_the_same_one(installation, make_alertmanager, pagerduty):
    with make_alertmanager() as manager, installation({"oncall": {"alertmanager": manager.url}}) as desk:
        desk.alert("a1", "page")
        desk.tick()
        events(pagerduty, 1)
        desk.mute(minutes=5)
        desk.tick()
        assert events(pagerduty, 2) == ["trigger", "resolve"]
        desk.tick(minutes=5)
        assert events(pagerduty, 3) == ["trigger", "resolve", "trigger"]


def test_a_test_alert_gets_past_group_wait_and_leaves_nothing_firing(
    installation, make_alertmanager, pagerduty
):
    with (
        make_alertmanager(group_wait="30s") as manager,
        installation({"oncall": {"alertmanager": manager.url}}) as desk,
    ):
        desk.clock.offset = timedelta()
        assert desk.casemill.cli("paging", "test").code == 0
        assert manager.firing() == []
        assert events(pagerduty, 2) == ["trigger", "resolve"]
        assert pagerduty.bodies[0]["payload"]["summary"].startswith("TEST")
