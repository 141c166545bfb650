"""Identity, routes and retries, seen from webhooks."""

import secrets

import pytest

from casemill.lib.errors import BadInput
from casemill.lib.ids import content_hash
from casemill.platform.db.mutations import delete_keys
from casemill.platform.settings.settings import Settings, load_settings
from casemill.traffic.drift.paging import stage
from casemill.traffic.drift.paging.tables import Notice
from tests.support.drift_traffic import Mood
from tests.support.harness import running
from tests.support.paging import Desk
from tests.support.tools import free_port, wait_until
from tests.traffic.drift.conftest import Feeder


def told(hook):
    alerts = (alert for body in hook.bodies for alert in body["alerts"])
    return [
        (a["labels"]["alert_id"], a["labels"]["severity"] if a["status"] == "firing" else "end")
        for a in alerts
    ]


def left_firing(hook):
    last = {alert["fingerprint"]: alert["status"] for body in hook.bodies for alert in body["alerts"]}
    return [fingerprint for fingerprint, status in last.items() if status == "firing"]


def test_an_incident_keeps_one_fingerprint_across_restarts_and_ends_resolved(
    installation, listen, dead_proxy
):
    hook, token = listen(), secrets.token_hex(8)
    for states, signal in (["warn"], "latency"), (["page"], "error"), ([], "cost"), (["accepted"], "cost"):
        with installation(webhook_url=hook.url, webhook_token=token) as desk:
            desk.alert("a1", *states, signal=signal, apps=(signal,))
            desk.tick()
    assert told(hook) == [("a1", "warn"), ("a1", "page"), ("a1", "end")]
    assert len({(body["groupKey"], body["alerts"][0]["fingerprint"]) for body in hook.bodies}) == 1
    assert {(post.headers["Authorization"], post.body["version"]) for post in hook.posts} == {
        (f"Bearer {token}", "4")
    }


def test_what_format_1_delivered_is_not_sent_again_and_ends_under_its_own_fingerprints(installation, listen):
    hook, lives = listen(), {"warned": ["warn"], "paged": ["warn", "page"], "over": ["page", "resolved"]}
    with installation() as desk:
        for name, states in lives.items():
            desk.alert(name, *states)
            desk.store.insert(Notice(alert_id=name, state=state, at=desk.clock()) for state in states)
        desk.alert("undelivered", "warn")
    with installation(webhook_url=hook.url) as desk:
        desk.tick()
        assert told(hook) == [("undelivered", "warn")]
        hook.posts.clear()
        for state in ("page", "resolved"):
            desk.change("warned", state)
            desk.tick()
        desk.change("paged", "resolved")
        desk.tick()

    def of_format_1(name, severity):
        return content_hash(
            {"alertname": "CasemillDrift", "alert_id": name, "severity": severity, "origin": "live"}
        )[:16]

    assert [(alert["fingerprint"], alert["status"]) for body in hook.bodies for alert in body["alerts"]] == [
        (of_format_1("warned", "warn"), "firing"),
        (of_format_1("warned", "warn"), "resolved"),
        (of_format_1("paged", "warn"), "resolved"),
        (of_format_1("paged", "page"), "resolved"),
    ]


def test_routes_go_by_application_severity_and_origin_and_whoever_was_told_hears_the_end(
    installation, listen
):
    hooks = {name: listen() for name in ("shop", "help_pages", "imports")}
    routes = {
        "shop": {"apps": ["shop"]},
        "help_pages": {"apps": ["help"], "min_severity": "page"},
        "imports": {"apps": ["shop"], "imports": True},
    }
    with installation(
        {name: {"webhook": hooks[name].url, **route} for name, route in routes.items()}
    ) as desk:
        desk.alert("both", "warn", slice=None, apps=("help", "shop"))
        desk.alert("unknown", "page", apps=())
        desk.alert("other", "page", apps=("search",))
        desk.alert("imported", "page", origin="import")
        desk.tick()
        assert [sorted(name for name, _ in told(hook)) for hook in hooks.values()] == [
            ["both", "unknown"],
            ["unknown"],
            ["both", "imported", "unknown"],
        ]
        desk.alert("both", "page", apps=("help",))
        desk.tick()
        assert [told(hook)[-1] for hook in hooks.values()] == [("both", "page")] * 3

        for name in ("both", "unknown"):
            desk.alert(name, "resolved", apps=("search",))
        delete_keys(desk.store, "alerts", "alert_id", ["imported"])
        desk.tick()
        assert [left_firing(hook) for hook in hooks.values()] == [[]] * 3


def test_a_new_receiver_gets_only_the_pages_that_still_need_someone(installation, listen):
    hook, channel = listen(), listen()
    with installation() as desk:
        for name, states in {
            "over": ["page", "resolved"],
            "old": ["warn"],
            "open": ["page"],
            "taken": ["page"],
        }.items():
            desk.alert(name, *states)
        desk.alert("imported", "page", origin="import")
        desk.casemill.cli("drift", "ack", "taken", "--why", "On it")
    receivers = {
        "new": {"webhook": hook.url, "imports": True},
        "chat": {"url": channel.url.replace("http", "json")},
    }
    with installation(receivers) as desk:
        desk.tick()
        desk.alert("found_over", "page", "resolved")
        desk.change("old", "page")
        desk.tick()
    assert told(hook) == [("open", "page"), ("old", "page")]
    assert [body["title"].partition(":")[0] for body in channel.bodies] == ["Casemill PAGE"] * 2 + [
        "Casemill RESOLVED"
    ]


def test_a_muted_alert_is_held_back_until_its_mute_ends(installation, listen):
    hook = listen()
    with installation(webhook_url=hook.url) as desk:
        desk.alert("firing", "warn")
        desk.tick()
        desk.mute(seconds=600)
        for name in ("lasting", "passing", "firing"):
            desk.alert(name, "page")
        desk.tick()
        desk.change("passing", "resolved")
        desk.tick()
        assert told(hook) == [("firing", "warn"), ("firing", "end")]
        desk.tick(seconds=600)
        assert sorted(told(hook)[2:]) == [("firing", "page"), ("lasting", "page")]
        assert len(left_firing(hook)) == len({body["alerts"][0]["fingerprint"] for body in hook.bodies}) == 2


def test_a_page_that_ended_during_an_outage_is_still_reported_and_the_wait_shows(installation, listen):
    hook = listen()
    hook.status = 503
    with installation(webhook_url=hook.url) as desk:
        for state in ("warn", "page", "resolved"):
            desk.alert("a1", state)
            desk.tick()
        desk.tick()
        assert hook.attempts == 3
        desk.clock.advance(minutes=7)
        metrics = desk.casemill.client().get("/metrics").text
        assert 'casemill_drift_undelivered_seconds{receiver="webhook"} 4' in metrics
        assert 'casemill_drift_webhook_failures_total{receiver="webhook"} 3.0' in metrics
        assert "HTTP 503" in desk.casemill.http.get("/v1/drift/alerts/a1/deliveries").text
    hook.status = 200
    with installation(webhook_url=hook.url) as desk:
        desk.tick()
        assert told(hook) == [("a1", "page"), ("a1", "end")]
        assert [outcome for *_, outcome in desk.deliveries("a1")] == ["overtaken", "sent", "sent"]
        assert "webhook was last notified" in desk.casemill.cli("doctor").out


def test_neither_a_hanging_receiver_nor_refused_alerts_hold_up_the_rest(installation, listen, monkeypatch):
    monkeypatch.setattr(stage, "WAIT_SECONDS", 0.05)
    hanging, choosy = listen(), listen()
    hanging.answering.clear()
    choosy.answer = lambda body: (400 if "bad" in body["groupKey"] else 200, b"")
    addresses = {"hanging": hanging.url, "dead": f"http://127.0.0.1:{free_port()}", "choosy": choosy.url}
    with installation({name: {"webhook": url} for name, url in addresses.items()}) as desk:
        for number in range(6):
            desk.alert(f"bad{number}", "page")
        desk.alert("good", "warn")
        wait_until(lambda: desk.tick(seconds=31) or choosy.posts, "the alert that is not refused")
        assert (told(choosy), hanging.posts) == ([("good", "warn")], [])
        hanging.answering.set()
        wait_until(
            lambda: desk.tick(seconds=31) or len(set(told(hanging))) == 7, "the hanging one to catch up"
        )


def test_an_idle_tick_asks_one_question_or_none(installation, listen, monkeypatch):
    for receivers, expected in ({}, 0), ({"hook": {"webhook": listen().url}}, 1):
        with installation(receivers) as desk, monkeypatch.context() as patch:
            desk.alert("a1", "page")
            desk.tick()
            desk.tick()
            asked, query = [], desk.store.query
            patch.setattr(
                desk.store,
                "query",
                lambda *a, asked=asked, query=query, **k: asked.append(a) or query(*a, **k),
            )
            desk.tick()
            assert len(asked) == expected


def test_a_server_on_kafka_delivers_by_itself(tmp_path, kafka, listen):
    hook = listen()
    with running(
        Settings(data_dir=tmp_path, kafka=kafka, drift={"webhook_url": hook.url}), serving=True
    ) as casemill:
        Desk(casemill).alert("a1", "page")
        assert wait_until(lambda: told(hook), "the page") == [("a1", "page")]


def test_a_command_that_imports_delivers_before_it_ends_but_not_to_the_on_call(installation, listen):
    hook, oncall = listen(), listen()
    with installation({"oncall": {"webhook": oncall.url}}, webhook_url=hook.url) as desk:
        desk.clock.advance(minutes=30)
        Feeder(desk.casemill).imported([Mood(100)] * 24 + [Mood(200, rates={"error": 0.5})] * 3)
    assert ([severity for _, severity in told(hook)], oncall.posts) == (["page"], [])


def test_a_test_alert_follows_the_routes_is_audited_and_is_not_stored(installation, listen):
    shop, help_ = listen(), listen()
    receivers = {
        "shop": {"webhook": shop.url, "apps": "shop"},
        "help": {"webhook": help_.url, "apps": "help"},
    }
    with installation(receivers) as desk:
        cli = desk.casemill.cli
        done = cli("paging", "test", "--app", "shop", "--severity", "warn", "--json")
        assert (done.code, [row["outcome"] for row in done.rows]) == (0, ["sent", "not_routed"])
        assert ([state for _, state in told(shop)], left_firing(shop), help_.posts) == (
            ["warn", "end"],
            [],
            [],
        )
        assert (
            cli("drift", "--json").rows,
            len(cli("audit", "--action", "alert.test", "--json").rows) > 0,
        ) == ([], True)

        nobody = cli("paging", "test", "--app", "search")
        assert (nobody.code, "No receiver would be notified" in nobody.err) == (1, True)
        assert "Choose one of: shop, help" in cli("paging", "test", "--receiver", "x").err
        assert cli("paging", "test", token=desk.casemill.token_for("vic", "viewer")).code == 2
        help_.status = 500
        assert [row["detail"] for row in cli("paging", "test", "--receiver", "help", "--json").rows] == [
            "HTTP 500"
        ]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("", "exactly one of"),
        ('url = "SECRET"\nwebhook = "SECRET"', "exactly one of"),
        ('url = "SECRET"\ntoken = "SECRET"', "holds its own secret"),
        ('webhook = "SECRET"\nmin_severity = "critical"', "'warn' or 'page'"),
        ('webhook = "SECRET"\napp = "shop"', "oncall.app: unknown name"),
        ('alertmanager = "SECRET"\nlabels = {severity = "critical"}', "Casemill's own"),
    ],
)
def test_a_bad_receiver_is_refused_with_the_cause(tmp_path, monkeypatch, lines, cause):
    (tmp_path / "casemill.toml").write_text(f"[drift.receivers.oncall]\n{lines}")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=cause) as raised:
        load_settings()
    assert "SECRET" not in str(raised.value)


def test_a_server_does_not_start_with_an_address_that_cannot_work(installation, log):
    causes = {
        "UNSET_ADDRESS is not set": {"url": "${UNSET_ADDRESS}"},
        "neither a webhook address": {"url": "slack://SECRET"},
        "must be http": {"alertmanager": "127.0.0.1:9093/SECRET"},
        "not an e-mail address": {"url": "mailto://127.0.0.1?from=a@example.com&to=SECRET"},
    }
    with installation(dict(zip("abcd", causes.values(), strict=True))) as desk:
        doctor = desk.casemill.cli("doctor")
    assert (doctor.code, [cause for cause in causes if cause not in doctor.out]) == (1, [])
    assert "SECRET" not in doctor.out + log()
    with (
        pytest.raises(BadInput, match=r"drift\.receivers\.oncall: the variable UNSET_ADDRESS"),
        installation({"oncall": {"url": "${UNSET_ADDRESS}"}}, serving=True),
    ):
        pass
