"""The header as exporters send it, and what is said and counted when a token is refused."""

import dataclasses
from datetime import timedelta
from unittest import mock

import grpc
import pytest
from prometheus_client import CollectorRegistry

from casemill.platform.settings.settings import Settings
from casemill.platform.web.refused_tokens import Refusals, refused_senders
from casemill.platform.web.tokens import Tokens
from casemill.traffic.ingest.otlp.grpc import grpc_listener
from casemill.traffic.ingest.refusals import refusal_writer
from casemill_contracts.api.access import Role


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", ingest={"grpc_port": 0})


def send(client, header):
    return client.post("/v1/traces", json={}, headers={"Authorization": header} if header else {})


def test_the_header_is_understood_whether_or_not_the_exporter_decodes_it(casemill):
    token, client = casemill.token_for("shop", "ingest"), casemill.client()
    with grpc_listener(casemill.context) as port, grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        call = channel.unary_unary("/opentelemetry.proto.collector.logs.v1.LogsService/Export")
        for form in ("Bearer {}", "Bearer%20{}", "bearer+{}", '"Bearer%20{}"', "{}"):
            assert send(client, form.format(token)).status_code == 200
            assert call(b"", metadata=[("authorization", form.format(token))]) == b""
        with pytest.raises(grpc.RpcError, match="placeholder"):
            call(b"", metadata=[("authorization", "Bearer%20$TOKEN")])
    assert [each.cause for each in refused_senders(casemill.context)] == ["unexpanded"]


def test_a_refusal_says_why_to_the_sender_and_wherever_its_owner_looks(casemill, caplog):
    issue, client = casemill.context.shared(Tokens).issue, casemill.client()
    secrets = {
        "unknown here": "cm_" + "x" * 43,
        "cut short": casemill.token[:20],
        "has expired": issue("old", Role.INGEST, lifetime=timedelta(0)),
        "was revoked": issue("gone", Role.INGEST),
        "sign-in link": issue("ann", Role.ADMIN, kind="link"),
        "role": issue("looker", Role.VIEWER),
    }
    casemill.http.delete("/v1/tokens/gone")
    headers = {"No token": "", "no bearer token": "Basic eDp5", "Nothing follows": "Bearer%20"}
    headers |= {cause: f"Bearer {secret}" for cause, secret in secrets.items()}
    replies = {cause: send(client, header).text for cause, header in headers.items()}
    client.get("/v1/requests")  # not traffic

    places = [casemill.http.get("/").text, casemill.http.get("/traffic").text, casemill.cli("doctor").out]
    places = [" ".join(text.split()) for text in (*places, caplog.text)]
    assert [cause for cause, reply in replies.items() if not all(cause in t for t in (reply, *places))] == []
    everything = str([replies, places, casemill.everything_stored()])
    assert not [secret for secret in secrets.values() if secret in everything]
    metric = casemill.context.metrics.get_sample_value
    assert metric("casemill_refused_tokens_total", {"cause": "no_header"}) == 1


def test_a_flood_in_another_process_is_counted_with_two_writes_and_one_line(casemill, caplog):
    ingest = dataclasses.replace(casemill.context, metrics=CollectorRegistry())
    with (
        mock.patch.object(ingest.store, "insert", wraps=ingest.store.insert) as insert,
        refusal_writer(ingest),
    ):
        for _ in range(500):
            ingest.shared(Refusals).count("unknown", "")
    assert (insert.call_count, caplog.text.count("was refused")) == (2, 1)
    assert [(each.cause, each.times) for each in refused_senders(casemill.context)] == [("unknown", 500)]
