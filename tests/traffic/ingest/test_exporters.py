"""OpenTelemetry's own exporters against the server, and the Collector's topics on Apache Kafka."""

import json
import socket
from contextlib import contextmanager

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from casemill.platform.settings.settings import Settings
from casemill.traffic.assembly.tables import ConversationRow
from casemill.traffic.ingest.otlp.grpc import grpc_listener
from casemill_contracts.topics import COLLECTOR_LOGS, COLLECTOR_SPANS
from tests.support.harness import running
from tests.support.kafka import produce
from tests.support.otlp import CAPTURES, chat, export, span

FIVE_MEGABYTES = "Please look at this long report. " * 160_000


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", ingest={"grpc_port": 0})


@contextmanager
def over_http(casemill, headers):
    yield HttpExporter(
        f"{casemill.url}/v1/traces", headers=headers, compression=Compression.Gzip, timeout=120
    )


@contextmanager
def over_grpc(casemill, headers):
    with grpc_listener(casemill.context) as port:
        yield GrpcExporter(f"127.0.0.1:{port}", insecure=True, headers=headers, timeout=120)


@pytest.mark.parametrize("transport", [over_http, over_grpc])
def test_an_sdks_exporter_delivers_a_five_megabyte_conversation(casemill, transport):
    headers = {"authorization": f"Bearer {casemill.token_for('shop', 'ingest')}"}
    with transport(casemill, headers) as exporter:
        provider = TracerProvider(resource=Resource({"service.name": "shop"}), shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        tracer = provider.get_tracer("shop")
        with tracer.start_as_current_span("POST /chat", attributes={"request.id": "r-1"}):
            tracer.start_span("chat", attributes=chat(FIVE_MEGABYTES)).end()
        provider.shutdown()
    casemill.settle()
    (request,) = casemill.api.rows("/v1/requests")
    assert (request["app"], request["request_id"], request["input_chars"]) == (
        "shop",
        "r-1",
        len(FIVE_MEGABYTES),
    )


def test_grpc_refuses_with_the_specifications_codes(casemill):
    tokens = {"none": "", "viewer": casemill.token_for("v", "viewer"), "admin": casemill.token}
    codes = {}
    with grpc_listener(casemill.context) as port, grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        call = channel.unary_unary("/opentelemetry.proto.collector.logs.v1.LogsService/Export")
        for name, token in tokens.items():
            with pytest.raises(grpc.RpcError) as refusal:
                call(b"\xff\xff", metadata=[("authorization", f"Bearer {token}")])
            codes[name] = refusal.value.code().name
    assert codes == {"none": "UNAUTHENTICATED", "viewer": "PERMISSION_DENIED", "admin": "INVALID_ARGUMENT"}


def test_a_busy_grpc_port_is_reported_and_stops_nothing(tmp_path, caplog):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        settings = Settings(data_dir=tmp_path / "data", ingest={"grpc_port": taken.getsockname()[1]})
        with running(settings) as casemill, grpc_listener(casemill.context) as port:
            assert port is None
    assert "Set ingest.grpc_port" in caplog.text


def test_the_collectors_unkeyed_batches_meet_across_partitions(tmp_path, kafka):
    folder = CAPTURES / "otel-v2-log-events"
    with running(Settings(data_dir=tmp_path / "data", kafka=kafka)) as casemill:
        produce(kafka, COLLECTOR_LOGS, [(folder / "agent_refund.2.logs.json").read_bytes()], partition=2)
        produce(
            kafka, COLLECTOR_SPANS, [b"\xff not OTLP", (folder / "agent_refund.1.traces.pb").read_bytes()]
        )
        for partition, each in enumerate((span(1, {"request.id": "split"}), span(2, chat(), parent=1))):
            produce(kafka, COLLECTOR_SPANS, [json.dumps(export(each)).encode()], partition=partition)
        casemill.api.post(
            "/v1/traces", export(span(1, chat(FIVE_MEGABYTES, request__id="large"), trace="cd" * 16))
        )
        casemill.settle()
        requests = {row["request_id"]: row for row in casemill.api.rows("/v1/requests")}
        assert requests.pop("large")["input_chars"] == len(FIVE_MEGABYTES)
        assert requests.pop("split")["model_calls"] == 1
        assert [(row["input_tokens"], row["unreplayable"]) for row in requests.values()] == [(300, "")]
        assert len(casemill.store.where(ConversationRow)) == 3
        assert casemill.store.scalar("SELECT count() FROM data_faults WHERE reason = 'undecodable'") == 1
