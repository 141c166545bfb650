"""The native API and OTLP/HTTP."""

import gzip
import json
import zlib

from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from casemill.lib.errors import Unavailable
from casemill.traffic.assembly.tables import ConversationRow
from casemill.traffic.ingest.body import MAX_BODY_BYTES
from tests.support.browser import console_page
from tests.support.otlp import CAPTURES, captured, chat, export, span

PROTOBUF = {"Content-Type": "application/x-protobuf"}
RECORD = {"request_id": "r-1", "model": "small", "messages": [{"role": "user", "content": "Hi"}]}


def requests(casemill):
    casemill.settle()
    return list(casemill.api.rows("/v1/requests"))


def faults(casemill):
    return {
        row["reason"]: row["n"]
        for row in casemill.store.query("SELECT reason, count() AS n FROM data_faults GROUP BY 1")
    }


def send(casemill, path):
    headers = PROTOBUF if path.suffix == ".pb" else {"Content-Type": "application/json"}
    reply = casemill.http.post(f"/v1/{path.name.split('.')[2]}", content=path.read_bytes(), headers=headers)
    assert (reply.status_code, reply.content) in ((200, b""), (200, b"{}"))


def test_native_records_are_taken_singly_listed_or_as_lines_and_never_overwritten(casemill):
    post = casemill.http.post
    casemill.api.post(
        "/v1/feedback", [{"request_id": "r-1", "type": "rating", "value": value} for value in (0, 1, 0)]
    )
    assert post("/v1/requests", json=RECORD).json()["accepted"] == 1
    lines = "\n".join([json.dumps(RECORD), "{broken", json.dumps(RECORD | {"app": "other"})])
    receipt = post("/v1/requests", content=lines).json()
    assert (receipt["accepted"], receipt["repeated"], receipt["rejected"][0]["position"]) == (2, 1, 2)
    assert post("/v1/requests", json=[RECORD | {"model": "large"}]).status_code == 409
    assert post("/v1/requests", json={"messages": 3}).status_code == 400
    assert post("/v1/requests", content="SECRET").status_code == 400
    assert {(row["app"], row["model"], row["feedback"]["rating"]) for row in requests(casemill)} == {
        ("default", "small", 0),
        ("other", "small", 0),
    }


def test_spans_logs_and_feedback_in_any_order_and_twice_give_one_request(casemill):
    files = captured("otel-v2-log-events", "session_turn2")
    for path in (*reversed(files), *captured("otel-v2-log-events", "session_turn2", "json")):
        send(casemill, path)
        casemill.settle()
    (request,) = requests(casemill)
    assert (request["input_tokens"], request["feedback"], request["unreplayable"]) == (57, {"rating": 0}, "")
    assert request["session_id"] == casemill.context.key.pseudonym("sess-shared")
    assert len(casemill.store.where(ConversationRow)[0].conversation.messages) == 5
    assert faults(casemill) == {"sent_again": 1}


def test_a_late_root_moves_its_request_to_another_hour_and_gives_it_its_id(casemill):
    for each in (span(2, chat(), parent=1), span(1, {"request.id": "r-1"}, start=-60, seconds=62)):
        casemill.api.post("/v1/traces", export(each))
        (request,) = requests(casemill)
    assert (request["request_id"], request["started_at"], request["latency_ms"]) == (
        "r-1",
        "2026-01-01T11:59:00Z",
        62000,
    )


def test_a_second_trace_with_the_same_id_goes_by_its_trace_id(casemill):
    for trace, number in (("bb", 1), ("aa", 1), ("bb", 2), ("aa", 2)):
        casemill.api.post("/v1/traces", export(span(number, chat(request__id="r-1"), trace=trace * 16)))
        casemill.settle()
    assert {row["trace_id"][:2]: row["request_id"] for row in requests(casemill)} == {
        "bb": "r-1",
        "aa": "aa" * 16,
    }
    assert faults(casemill) == {"id_reused": 1}


def test_one_bad_span_in_a_hundred_is_a_partial_success(casemill):
    message = ExportTraceServiceRequest.FromString((CAPTURES / "openllmetry/chat.1.traces.pb").read_bytes())
    spans = message.resource_spans[0].scope_spans[0].spans
    for number in range(1, 100):
        spans.append(spans[0])
        spans[-1].trace_id = number.to_bytes(16 if number != 50 else 3)
    body = gzip.compress(message.SerializeToString())
    chunked = iter([body[:100], body[100:]])
    reply = casemill.http.post("/v1/traces", content=chunked, headers=PROTOBUF | {"Content-Encoding": "gzip"})
    partial = ExportTraceServiceResponse.FromString(reply.content).partial_success
    assert (reply.status_code, partial.rejected_spans, "trace id" in partial.error_message) == (200, 1, True)
    assert (len(requests(casemill)), faults(casemill)) == (99, {"invalid_otlp": 1})
    as_json = casemill.api.post("/v1/traces", export(span(1, trace="short")))
    assert as_json["partialSuccess"]["rejectedSpans"] == "1"


def test_errors_are_the_specifications(casemill, monkeypatch):
    def refusal(body, headers=(), http=casemill.http):
        reply = http.post("/v1/traces", content=body, headers=PROTOBUF | dict(headers))
        assert reply.headers["content-type"] == "application/x-protobuf"
        assert Status.FromString(reply.content).message
        return reply

    gzipped = {"Content-Encoding": "gzip"}
    assert refusal(b"\xff\xff").status_code == refusal(b"plain", gzipped).status_code == 400
    assert refusal(gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), gzipped).status_code == 413
    deflated, empty = {"Content-Encoding": "deflate"}, zlib.compress(b"")
    assert casemill.http.post("/v1/traces", content=empty, headers=PROTOBUF | deflated).status_code == 200
    assert refusal(empty[:-1], deflated).status_code == 400
    assert refusal(zlib.compress(bytes(MAX_BODY_BYTES + 1), 1), deflated).status_code == 413
    assert refusal(b"", http=casemill.client()).status_code == 401
    assert refusal(b"", http=casemill.as_role("viewer").http).status_code == 403
    assert (
        casemill.http.post("/v1/traces", content=b"", headers={"Content-Type": "text/plain"}).status_code
        == 415
    )
    assert (
        "JSON"
        in casemill.http.post("/v1/logs", content=b"{", headers={"Content-Type": "application/json"}).json()[
            "message"
        ]
    )
    for path in ("/v1/traces", "/v1/metrics"):
        assert casemill.http.post(path, content=b"", headers=PROTOBUF).status_code == 200

    def away(*_):
        raise Unavailable("The store is away.")

    monkeypatch.setattr(casemill.context.pipeline, "commit", away)
    reply = refusal(b"")
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "5")


def test_the_traffic_page_says_how_to_connect_and_then_what_to_fix(casemill):
    with console_page(casemill, role="viewer") as page:
        page.goto("/traffic")
        assert f"CASEMILL_URL={casemill.url}" in page.inner_text("main")
        for path in (
            *captured("otel-genai-no-content", "chat"),
            *captured("openllmetry-0.47", "long_history", "json"),
        ):
            casemill.http.post(
                "/v1/traces",
                content=path.read_bytes(),
                headers=PROTOBUF | ({"Content-Encoding": "gzip"} if path.suffix == ".gz" else {}),
            )
        casemill.api.post("/v1/requests", [RECORD | {"app": "<b>shop</b>"}, {"messages": 3}])
        for _ in range(2):  # sent again, without a timestamp
            casemill.api.post("/v1/feedback", {"request_id": "nobody", "type": "rating", "value": 1})
        casemill.settle()
        page.reload()
        text = page.inner_text("main")
    for expected in (
        "CAPTURE_MESSAGE_CONTENT=span_only",
        "ATTRIBUTE_COUNT_LIMIT",
        "<b>shop</b>",
        "1 without a request",
        "invalid_request",
    ):
        assert expected in text
