import errno
import os
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from casemill.app import TABLES
from casemill.lib.errors import Conflict, Unavailable
from casemill.platform.db.connection import Pool
from casemill.platform.db.store import Store
from casemill.platform.settings.settings import Settings
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.tables import ConversationRow, RequestRow
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from casemill.traffic.redaction.tables.samples import SampleRow
from tests.support.clickhouse import serving
from tests.support.erasure import request, request_ids
from tests.support.harness import running
from tests.support.rows import chat, conversation_row, request_row, sample_row

NOW = datetime.now(UTC)


def test_rows_come_back_whole_and_once(casemill):
    request = request_row("it's \\ {a:b} 你好", attributes={"k": "v\u2028"}, tools=("a",), latency_ms=1.5)
    text = conversation_row(request, chat('"quoted"\n\\u4f60 \u2028 😀'))
    for _ in range(2):
        casemill.store.insert([request, text])
    assert casemill.store.among(RequestRow, "request_id", [request.request_id, *map(str, range(2500))]) == [
        request
    ]
    assert list(casemill.store.stream(ConversationRow, "SELECT * FROM conversations")) == [text]


def test_a_frozen_row_is_not_overwritten(casemill):
    first = sample_row(request_row("r"), chat("first"))
    later = first.model_copy(
        update={"frozen_at": first.frozen_at + timedelta(minutes=2), "conversation": chat("later")}
    )
    for row in (first, later):
        casemill.store.insert([row])
    assert casemill.store.where(SampleRow) == [first]


@pytest.mark.embedded
def test_a_full_disk_is_answered_with_a_503_that_exporters_retry(casemill, monkeypatch):
    def send(id_):
        return casemill.http.post("/v1/requests", json=request(id_, "u1", "Hi"))

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr("tempfile.NamedTemporaryFile", full)
        assert send("journaled").status_code == 200
        with pytest.raises(Unavailable):
            casemill.store.scalar("SELECT count() FROM fragments")
        reply = send("refused")
    assert (reply.status_code, "No space left" in reply.text) == (503, True)
    assert send("later").status_code == 200
    casemill.settle()
    assert request_ids(casemill) == ["journaled", "later"]


def test_feedback_finds_its_request_by_any_alias_and_the_latest_counts(casemill):
    def feedback(target, value, minutes, app=""):
        at = NOW + timedelta(minutes=minutes)
        fields = {"type": "rating", "origin": "live", "given_at": at, "arrived_at": NOW}
        return FeedbackRow(feedback_id=str(minutes), target=target, value=value, app=app, **fields)

    request = request_row("r", aliases=("r", "response"))
    casemill.store.insert(
        [feedback("response", 0.25, 2), feedback("r", 1, 1), feedback("r", 0, 3, "other"), request]
    )
    assert casemill.store.query(f"SELECT trace_key, feedback FROM ({feedback_of('1')})") == [
        {"trace_key": request.trace_key, "feedback": {"rating": 0.25}}
    ]


def test_a_different_or_missing_key_is_refused(settings):
    with running(settings):
        pass
    with (
        pytest.raises(Conflict, match="different redaction key"),
        running(Settings(data_dir=settings.data_dir, key="k" * 32)),
    ):
        pass
    (settings.data_dir / "redaction.key").unlink()
    with pytest.raises(Conflict, match="key is missing"), running(settings):
        pass


@pytest.mark.parametrize("tls", [False, True])
def test_a_server_on_loopback_is_reached_without_the_proxy(tmp_path, certificate, dead_proxy, tls):
    with serving(tmp_path / "clickhouse", certificate=certificate if tls else None) as server:
        settings = Settings(data_dir=tmp_path, clickhouse={"url": server.url, "ca_file": certificate.public})
        with closing(Store(Pool(settings), TABLES)) as store:
            assert store.scalar("SELECT currentDatabase()") == "casemill"


def test_no_query_goes_into_the_servers_log(casemill):
    assert casemill.store.scalar("SELECT getSetting('log_queries')") is False


def test_a_user_without_a_name_can_run_it(settings, monkeypatch):
    monkeypatch.setattr("getpass.getuser", mock.Mock(side_effect=KeyError))
    with running(settings) as casemill:
        casemill.token_for("ada", "viewer")
        assert {row["actor"] for row in casemill.api.rows("/v1/audit")} == {f"user {os.getuid()}"}
