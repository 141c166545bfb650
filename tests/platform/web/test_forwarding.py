"""Two consoles on one store and one real broker: the first writes, and the second passes writes to it."""

import getpass
import json
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest import mock

import httpx2 as httpx
import pytest

from casemill.app import open_application
from casemill.platform.db.store import Store
from casemill.platform.server import bind, listening, peer_url
from casemill.platform.settings.settings import Settings
from casemill.platform.web import forwarding
from casemill.platform.writer import Writer
from tests.support.clickhouse import serving
from tests.support.harness import run_cli
from tests.support.raw_api import Api
from tests.support.rows import chat, conversation_row, request_row, sample_row
from tests.support.tools import ON_LOOPBACK, free_port, wait_until


@pytest.fixture(scope="module")
def settings(tmp_path_factory, broker):
    folder = tmp_path_factory.mktemp("consoles")
    with serving(folder / "clickhouse") as clickhouse:
        kafka = {"brokers": broker.address, "prefix": f"{secrets.token_hex(4)}.", "session_seconds": 10}
        yield Settings(data_dir=folder, key=KEY, kafka=kafka, clickhouse={"url": clickhouse.url})


KEY = secrets.token_hex(32)


@contextmanager
def console(settings):
    with (
        open_application(settings, service="console", serving=True) as application,
        listening(application.api, bind("127.0.0.1", 0)) as (url, token),
        client(url, token) as http,
    ):
        state = application.api.state
        yield SimpleNamespace(
            application=application,
            url=url,
            http=http,
            api=Api(http),
            writer=state.writer,
            store=state.context.store,
        )


def client(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, timeout=120, **ON_LOOPBACK)


@pytest.fixture(scope="module")
def consoles(settings):
    with console(settings) as one, console(settings) as other:
        yield one, other


@pytest.fixture
def pair(consoles):
    """The writer first."""
    wait_until(lambda: any(each.writer.turn() for each in consoles), "a writer")
    return sorted(consoles, key=lambda each: each.writer.turn() is None)


@pytest.fixture
def sample(pair):
    row = sample_row(request := request_row(secrets.token_hex(4)), chat("Where is it?", "On its way."))
    pair[0].store.insert([request, conversation_row(request), row])
    return row.sample_id


@pytest.fixture
def inserts(monkeypatch):
    """Which store wrote to which table, claims aside."""
    seen, insert = [], Store.insert

    def noting(store, rows):
        insert(store, rows := list(rows))
        seen.extend((store, row.table.name) for row in rows if row.table.name != "writers")

    monkeypatch.setattr(Store, "insert", noting)
    return seen


def label(sample):
    return {"rows": [{"sample_id": sample, "label": "pass", "annotator": "ada"}]}


def labels_of(console, sample):
    return [row for row in console.api.rows("/v1/labels") if row["sample_id"] == sample]


def token_for(console, name, role):
    return console.api.post("/v1/tokens", {"name": name, "role": role})["token"]


def test_only_the_writer_writes_and_the_audit_names_the_real_caller_once(pair, sample, inserts):
    first, second = pair
    [request] = (row["request_id"] for row in second.api.rows("/v1/requests") if row["sample_id"] == sample)
    with client(second.url, token_for(second, "cara", "curator")) as http:
        Api(http).post("/v1/labels", label(sample))
        assert http.get(f"/v1/texts/{request}").is_success
        assert http.post("/v1/tokens", json={"name": "me", "role": "admin"}).status_code == 403
    assert len(labels_of(second, sample)) == 1
    assert {store for store, _ in inserts} == {first.store}
    done = [row["action"] for row in second.api.rows("/v1/audit", actor="cara")]
    assert sum(action.endswith(".read") for action in done) == 1
    assert len(done) == len(set(done)) > 1
    [made] = second.api.rows("/v1/audit", subject="cara (curator)")
    assert made["actor"] == getpass.getuser()


def test_a_browser_signs_in_and_sends_forms_under_the_same_checks(pair):
    _, second = pair
    link = second.api.post("/v1/signin-links", {"name": "bo", "role": "admin"})["url"]
    assert link.startswith(second.url)
    here, invite = {"Origin": second.url}, {"name": "eve", "role": "viewer"}
    with client(second.url) as browser, client(second.url) as stranger:
        code = {"code": link.rpartition("=")[2]}
        signed = browser.post("/signin", data=code, headers=here)
        assert (signed.status_code, len(signed.headers.get_list("set-cookie"))) == (303, 2)
        assert [len(signed.headers.get_list(name)) for name in ("date", "content-security-policy")] == [1, 1]
        assert stranger.post("/signin", data=code, headers=here).status_code == 401
        assert "/signin" in stranger.post("/people/links", data=invite, headers=here).headers["location"]
        for headers, status in (
            ({"Origin": "http://localhost:1"}, 403),
            ({"Host": "other.test"}, 421),
            (here, 303),
        ):
            assert browser.post("/people/links", data=invite, headers=headers).status_code == status
        assert f"{second.url}/signin?code=" in browser.get("/people").text
    assert [row["actor"] for row in second.api.rows("/v1/audit", subject="eve (viewer)")] == ["bo"]


def test_a_streamed_body_and_an_escaped_path_arrive_whole_and_a_stranger_s_body_is_refused(pair, sample):
    _, second = pair

    def body():
        yield from [b" " * 2**16] * 64
        yield json.dumps(label(sample)).encode()

    kind = {"Content-Type": "application/json"}
    with client(second.url) as stranger:
        assert stranger.post("/v1/labels", content=body(), headers=kind).status_code == 401
    assert second.http.post("/v1/labels", content=body(), headers=kind).is_success
    assert len(labels_of(second, sample)) == 1
    token_for(second, "ann lee", "viewer")
    assert second.api.call("DELETE", "/v1/tokens/ann%20lee") == {"revoked": 1}


def test_only_the_writer_offers_the_first_sign_in_link(pair):
    assert [each.application.stands_by for each in pair] == [False, True]


def test_a_write_that_cannot_be_passed_on_is_logged_by_its_route(pair, monkeypatch, caplog):
    monkeypatch.setattr(forwarding.Peer, "forward", mock.AsyncMock(side_effect=httpx.ReadError("gone")))
    assert pair[1].http.post("/v1/cases/case_ada/decisions", json={}).status_code == 502
    assert "POST /v1/cases/{case_id}/decisions: " in caplog.text


def test_reads_and_traffic_need_no_writer(pair, monkeypatch):
    monkeypatch.setattr(forwarding.Peer, "ticket", asked := mock.AsyncMock())
    assert pair[1].http.get("/v1/requests").is_success
    assert pair[1].api.post("/v1/requests", {"prompt": "Hi"})["accepted"] == 1
    assert not asked.called


def test_a_command_without_an_address_passes_its_writes_too(pair, sample, settings, tmp_path):
    env = {
        "CASEMILL_KEY": KEY,
        "CASEMILL_DATA_DIR": str(tmp_path),
        "CASEMILL_CLICKHOUSE_URL": settings.clickhouse.url,
        "CASEMILL_KAFKA_BROKERS": settings.kafka.brokers,
        "CASEMILL_KAFKA_PREFIX": settings.kafka.prefix,
    }
    assert run_cli("drift", "mute", "--signal", "error", "--for", "1h", "--why", "A move", env=env).code == 0
    [muted] = pair[0].api.rows("/v1/audit", action="alert.mute")
    assert muted["actor"] == getpass.getuser()


def test_a_command_lets_go_of_the_turn_between_its_requests(pair):
    command, server = (Writer(pair[0].store, "spare", 2, lasting=lasting) for lasting in (False, True))
    with command.renewing():
        with command.in_use():
            wait_until(command.take, "the turn")
        assert server.take_unless_in_use()


def test_a_passed_request_is_not_passed_on_and_needs_the_writer_s_own_ticket(pair, sample):
    made_up = {forwarding.PASSED: f"{'0' * 32} {json.dumps([pair[0].writer.turn(), 1e12, 'root'])}"}
    for each in pair:
        reply = each.http.post("/v1/labels", json=label(sample), headers=made_up)
        assert (reply.status_code, "Nothing was changed" in reply.text) == (503, True)
    assert labels_of(pair[0], sample) == []


def test_another_program_at_the_writer_s_address_sees_no_token_or_body(pair, sample):
    seen = []

    class Other(BaseHTTPRequestHandler):
        def do_HEAD(self):
            seen.append((self.command, self.path, self.headers["Authorization"]))
            self.send_response(200)
            self.end_headers()

        do_POST = do_HEAD  # noqa: N815

    first, second = pair
    with ThreadingHTTPServer(("127.0.0.1", free_port()), Other) as other, ExitStack() as stack:
        threading.Thread(target=other.serve_forever).start()
        stack.callback(other.shutdown)
        first.writer.listen_at(f"http://127.0.0.1:{other.server_port}")
        stack.callback(first.writer.listen_at, first.url)
        replying = stack.enter_context(ThreadPoolExecutor()).submit
        label_sent = replying(second.http.post, "/v1/labels", json=label(sample))
        token = replying(token_for, second, "rescue", "admin")
        wait_until(lambda: first.writer.take() and label_sent.done() and token.done(), "the replies")
    assert (label_sent.result().status_code, "server.peer_url" in label_sent.result().text) == (503, True)
    assert token.result()
    assert set(seen) == {("HEAD", "/healthz", None)}


@pytest.mark.trial
def test_a_writer_that_pauses_in_a_write_is_replaced_and_the_write_is_neither_repeated_nor_finished(
    pair, sample, monkeypatch
):
    (first, second), insert = pair, Store.insert
    woken, refused = threading.Event(), []

    def pausing(store, rows):
        rows = list(rows)
        if store is not first.store or not any(row.table.name == "labels" for row in rows):
            return insert(store, rows)
        first.writer.stand_aside()
        woken.wait()
        with pytest.raises(Exception, match=r"Nothing was changed|halfway") as error:
            insert(store, rows)
        refused.append(error)
        raise error.value

    monkeypatch.setattr(Store, "insert", pausing)
    try:
        reply = second.http.post("/v1/labels", json=label(sample))
    finally:
        woken.set()
    assert (reply.status_code, "Retry-After" in reply.headers) == (502, False)
    wait_until(lambda: refused, "the old writer to wake")
    assert labels_of(second, sample) == []
    first.api.post("/v1/labels", label(sample))
    assert (len(labels_of(first, sample)), first.writer.turn()) == (1, None)


@pytest.mark.parametrize(
    ("host", "given", "url"),
    [
        ("127.0.0.1", None, "http://127.0.0.1:4319"),
        ("::1", None, "http://[::1]:4319"),
        ("0.0.0.0", None, "http://127.0.0.1:4319"),
        ("0.0.0.0", "https://one.test/", "https://one.test"),
    ],
)
def test_the_address_for_peers(host, given, url):
    settings = Settings(clickhouse={"url": "http://127.0.0.1:8123"}, server={"peer_url": given})
    assert peer_url(settings, host, 4319) == url
