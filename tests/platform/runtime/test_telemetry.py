import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from casemill.platform.runtime.telemetry import tracer_provider


def test_own_spans_reach_a_collector_on_loopback_without_the_proxy(dead_proxy, monkeypatch):
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        provider = tracer_provider("ingest")
        provider.get_tracer("test").start_span("a batch").end()
        provider.shutdown()
    assert b"a batch" in b"".join(bodies)


def test_without_a_collector_spans_cost_nothing_and_still_have_ids(monkeypatch):
    for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    span = tracer_provider("ingest").get_tracer("test").start_span("a batch")
    assert span.get_span_context().is_valid
    assert not span.is_recording()
