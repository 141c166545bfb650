"""What Apprise really sends, to listeners on loopback."""

import json
import os
import re
import secrets
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casemill.traffic.drift.paging.chat import _service
from casemill.traffic.drift.paging.message import inert
from tests.support.listeners import mailbox

LINK = "https://casemill.example/drift/alerts/a1"
FACTS = (
    "Error rate rose from 1% to 50% in tenant=acme",
    "Where: tenant=acme",
    "Applications: shop",
    "Affected: 412 of 830 requests, 96 sessions, 71 users",
    "What rose: Error RateLimitError: 0.5% to 48%",
    "New version: prompt_version=v8",
    "Since: 20",
    LINK,
)
MARKUP = (
    '<!channel> <at user_id="all">x</at> @here [a](https://evil.example) <b>*b* _i_\r\nBcc: jo@example.com'
)


class Services:
    def __init__(self, listen, certificate, box):
        self.secret, self.box = secrets.token_hex(12), box
        self.slack, self.feishu, self.teams = listen(), listen(), listen(certificate)
        self.feishu.reply, self.teams.status = b'{"code": 0}', 202
        self.receivers = {
            "slack": {"url": f"{self.slack.url}/services/T1/B2/{self.secret}"},
            "feishu": {"url": f"{self.feishu.url}/open-apis/bot/v2/hook/{self.secret}"},
            "teams": {"url": f"workflows://127.0.0.1:{self.teams.server_port}/flow/{self.secret}"},
            "mail": {"url": f"mailto://127.0.0.1:{box.port}?from=casemill@example.com&to=sre@example.com"},
        }

    def read(self):
        """Each one's last title and text."""
        (attachment,), mail = self.slack.bodies[-1]["attachments"], self.box.mails[-1][1]
        card = self.teams.bodies[-1]["attachments"][0]["content"]
        return {
            "slack": (attachment["title"], attachment["text"]),
            "feishu": tuple(self.feishu.bodies[-1]["content"]["text"].split("\r\n", 1)),
            "teams": tuple(block["text"] for block in card["body"]),
            "mail": (mail["Subject"], mail.get_body(("plain",)).get_content()),
        }


@pytest.fixture
def services(listen, certificate, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate.public))
    with mailbox() as box:
        yield Services(listen, certificate, box)


def test_a_message_to_loopback_does_not_pass_through_the_proxy(installation, listen, monkeypatch):
    proxy, slack = listen(), listen()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "intranet.example")
    with installation({"slack": {"url": f"{slack.url}/services/T1/B2/{secrets.token_hex(12)}"}}) as desk:
        desk.alert("a1", "page")
        desk.tick()
    assert (len(slack.posts), len(proxy.posts)) == (1, 0)
    assert os.environ["no_proxy"].startswith("intranet.example,")


def test_each_service_gets_a_readable_message_and_names_stay_text(installation, services):
    with installation(services.receivers) as desk:
        desk.alert("a1", "page")
        desk.tick()
        for name, (title, text) in services.read().items():
            assert title == "Casemill PAGE: Error rate in tenant=acme", name
            assert [fact for fact in FACTS if fact not in text] == [], name
        assert services.read()["teams"][1].endswith(f"\n\n[Open the alert]({LINK})")
        assert services.slack.posts[0].path == f"/services/T1/B2/{services.secret}"
        assert f"sig={services.secret}" in services.teams.posts[0].path
        assert "github" not in json.dumps([services.slack.bodies, services.teams.bodies])

        desk.alert("a1", slice=f"tenant={MARKUP}", summary=MARKUP, apps=(MARKUP,), new_versions=(MARKUP,))
        desk.tick()
        for name, (title, text) in services.read().items():
            assert title.startswith("Casemill UPDATE"), name
            assert "channel" in text
            shown = (title + text).replace(f"[Open the alert]({LINK})", "").replace(LINK, "")
            assert not re.findall(r"[<>*\[]|&lt;|://|\s[@_]|\nBcc", shown), name
        recipients, mail = services.box.mails[-1]
        assert (recipients, mail["Bcc"], mail.get_body(("html",))) == (["sre@example.com"], None, None)
        assert "entities" not in json.dumps(services.teams.bodies)


def test_refusals_count_as_failures_and_no_secret_shows_anywhere(installation, services, listen, log):
    hook, secret = listen(), services.secret
    hook.status, services.slack.status, services.teams.status = 401, 404, 401
    services.feishu.reply = json.dumps({"code": 19021, "msg": f"no sign for {secret}"}).encode()
    services.box.reply = "554 Not today"
    with installation(services.receivers, webhook_url=f"{hook.url}/{secret}", webhook_token=secret) as desk:
        desk.alert("a1", "page")
        desk.tick()
        casemill = desk.casemill
        listed = {row["receiver"]: row["problem"] for row in casemill.cli("paging", "--json").rows}
        assert listed == {
            "webhook": "HTTP 401",
            "slack": "HTTP 404",
            "feishu": "refused with the code 19021",
            "teams": "HTTP 401",
            "mail": "SMTP 554",
        }
        doctor, trial = casemill.cli("doctor"), casemill.cli("paging", "test")
        assert (doctor.code, trial.code, trial.out.count("failed")) == (1, 1, 5)
        assert "The receiver feishu failed" in log()
        pages = [casemill.http.get(path).text for path in ("/metrics", "/drift/alerts/a1", "/drift")]
        assert "SMTP 554" in pages[1]
        assert "Alerts are not reaching <strong>slack</strong>: HTTP 404." in pages[2]
        settings = [repr(casemill.settings), casemill.settings.model_dump_json()]
        assert secret not in str([doctor, trial, log(), pages, settings, casemill.everything_stored()])


def test_a_channel_follows_a_life_without_repeats(installation, services):
    with installation({"feishu": services.receivers["feishu"]}, public_url=None) as desk:
        for states, signal in (["warn"], "latency"), (["page"], "latency"), ([], "error"), ([], "latency"):
            desk.alert("a1", *states, signal=signal)
            desk.tick()
        desk.casemill.cli(
            "drift", "ack", "a1", "--why", "A private remark", token=desk.casemill.token_for("sam", "release")
        )
        desk.tick()
        desk.mute("latency", hours=1)
        desk.tick()
        desk.tick(hours=2)
        desk.change("a1", "resolved")
        desk.tick()
        desk.tick(minutes=1)
    texts = [body["content"]["text"] for body in services.feishu.bodies]
    headings = [re.match(r"Casemill (\w+):", text)[1] for text in texts]
    assert headings == ["WARNING", "PAGE", "UPDATE", "ACKNOWLEDGED", "MUTED", "RESOLVED"]
    assert "Acknowledged by sam" in texts[3]
    assert "private" not in str(texts)
    assert all("server.public_url is not set" in text for text in texts)


@pytest.mark.parametrize(
    ("address", "service"),
    [
        ("https://hooks.slack.com/services/T1/B2/{}", "Slack"),
        ("https://open.feishu.cn/open-apis/bot/v2/hook/{}", "Feishu"),
        ("https://open.larksuite.com/open-apis/bot/v2/hook/{}", "Feishu"),
        (
            "https://a.westus.logic.azure.com:443/workflows/f/triggers/manual/paths/invoke?sv=1.0&sig={}",
            "Workflows",
        ),
        (
            "https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/f"
            "/triggers/manual/paths/invoke?api-version=1&sig={}",
            "Workflows",
        ),
    ],
)
def test_the_address_that_a_service_gives_is_understood_as_it_is(address, service):
    """Nothing is sent."""
    assert service in str(_service(address.format(secrets.token_hex(8))).service_name)


@given(st.text() | st.text("<>@[]()*_:/ w.a\n\u202e"))
def test_any_name_is_one_line_without_markup(name):
    assert not re.search(r"[<>\[\]*`\n\r\u202e]|://|(^|\s)[@_]", inert(name))


def test_ordinary_names_are_left_as_they_are():
    names = "tool=get_order, model=claude-3.5@2024 and openai/gpt-4o:free (账单)"
    assert inert(names) == names


def test_apprise_is_imported_only_for_a_receiver_that_needs_it():
    check = "import sys, casemill.app, casemill.cli.main; sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
