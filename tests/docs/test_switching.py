"""What the guide for people who come from other tools says to do. Of their SDKs, only LangSmith's is locked."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from openinference.semconv.trace import SpanAttributes
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from tests.support.manual import ROOT, blocks

PAGE = ROOT / "docs/guides/switching.md"

# As each tool writes them: Langfuse's and LangSmith's SDKs, and a Phoenix server.
LANGFUSE = {
    "id": "item-0",
    "status": "ACTIVE",
    "input": "Can I pay by invoice?",
    "expectedOutput": "Only companies can pay by invoice.",
    "metadata": None,
    "sourceTraceId": None,
    "sourceObservationId": None,
    "datasetId": "d1",
    "datasetName": "support",
    "createdAt": "2026-03-02T00:00:00Z",
    "updatedAt": "2026-03-02T00:00:00Z",
    "mediaReferences": [],
}
LANGSMITH = {
    "id": "3c8b490c-3f04-477f-a5ac-e2df7a089e16",
    "dataset_id": "a9689b98-87aa-46eb-a3ab-978b128ba67c",
    "inputs": {"question": "Do you sell gift cards?"},
    "outputs": {"answer": "We sell gift cards from 10 euros."},
    "metadata": {"dataset_split": ["base"]},
    "created_at": "2026-03-02T00:00:00Z",
    "modified_at": None,
    "source_run_id": None,
    "attachments": None,
}
PHOENIX = {
    "id": "RGF0YXNldEV4YW1wbGU6Mg==",
    "node_id": "RGF0YXNldEV4YW1wbGU6Mg==",
    "input": {"messages": [{"role": "user", "content": "Do you ship abroad?"}]},
    "output": {"messages": [{"role": "assistant", "content": "We ship abroad in five days."}]},
    "metadata": {},
    "splits": [],
}
PHOENIX_CSV = """id,node_id,input.question,output.answer,metadata.area
RGF0YXNldEV4YW1wbGU6MQ==,RGF0YXNldEV4YW1wbGU6MQ==,Can I return a sofa?,"Yes, within 30 days.",returns
"""
PHOENIX_ANNOTATIONS = """span_id,annotation_name,annotator_kind,result.label,result.score,result.explanation
{span_id:016x},user_feedback,HUMAN,thumbs_down,0.0,
"""


A_CHAIN = """
import uuid
from langchain_core.language_models import FakeListChatModel
from langchain_core.tracers.langchain import wait_for_all_tracers
chain, question = FakeListChatModel(responses=["It ships tomorrow."]), "Where is my order?"
{page}
wait_for_all_tracers()
print(run_id)
"""


@pytest.fixture
def connected(casemill, monkeypatch):
    monkeypatch.setenv("CASEMILL_URL", casemill.url)
    monkeypatch.setenv("CASEMILL_TOKEN", casemill.token_for("my-app", "ingest"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


class _LangSmith(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received += self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")

    do_GET = do_POST  # noqa: N815


@pytest.fixture
def langsmith():
    with ThreadingHTTPServer(("127.0.0.1", 0), _LangSmith) as server:
        server.received = b""
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_langsmith_sends_to_both_and_a_run_is_known_by_its_id(casemill, connected, langsmith):
    [variables] = blocks(PAGE, "ini")
    environment = os.environ | dict(line.split("=", 1) for line in os.path.expandvars(variables).split())
    environment |= {"LANGSMITH_TRACING": "true", "LANGSMITH_API_KEY": "none", "OTEL_SERVICE_NAME": "my-app"}
    environment["LANGSMITH_ENDPOINT"] = f"http://127.0.0.1:{langsmith.server_port}"
    program = A_CHAIN.format(page=blocks(PAGE, "python")[-1])

    run_id = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip()

    casemill.settle()
    assert [(row["request_id"], row["app"]) for row in casemill.api.rows("/v1/requests")] == [
        (run_id, "my-app")
    ]
    assert run_id.encode() in langsmith.received


def test_the_second_processor_delivers_and_annotations_find_its_requests(casemill, connected, tmp_path):
    exec(blocks(PAGE, "python")[0], page := {})
    provider = TracerProvider(resource=Resource({"service.name": "my-app"}), shutdown_on_exit=False)
    provider.add_span_processor(page["to_casemill"])
    call = {SpanAttributes.OPENINFERENCE_SPAN_KIND: "LLM", SpanAttributes.LLM_MODEL_NAME: "small"}
    with provider.get_tracer("shop").start_as_current_span("chat", attributes=call) as span:
        ids = span.get_span_context()
    provider.shutdown()

    (tmp_path / "notes.csv").write_text(PHOENIX_ANNOTATIONS.format(span_id=ids.span_id))
    assert casemill.cli("run", tmp_path / "notes.csv", "--app", "my-app").code == 0

    [request] = casemill.cli("requests", "list", "--json").rows
    assert (request["request_id"], request["app"]) == (f"{ids.trace_id:032x}", "my-app")
    assert request["feedback"] == {"rating": 0}


def test_each_tools_dataset_becomes_cases(casemill, tmp_path):
    archived = LANGFUSE | {"status": "ARCHIVED", "input": "Do you take cheques?"}
    misspelt = LANGSMITH | {"inputs": {"question": "Are you open?"}, "requierd": []}
    rows = (LANGFUSE, LANGSMITH | {"tier": "critical"}, PHOENIX, archived, misspelt)
    (tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "examples.csv").write_text(PHOENIX_CSV)

    items, examples = (
        casemill.cli("cases", "import", tmp_path / name, "--json") for name in ("items.jsonl", "examples.csv")
    )

    written = items.rows + examples.rows
    assert [row["state"] for row in written] == 4 * ["accepted"]
    cases = [casemill.api.get(f"/v1/cases/{row['case_id']}")["case"] for row in written]
    assert [[message["content"] for message in case["messages"]] for case in cases] == [
        ["Can I pay by invoice?", "Only companies can pay by invoice."],
        ["Do you sell gift cards?", "We sell gift cards from 10 euros."],
        ["Do you ship abroad?", "We ship abroad in five days."],
        ["Can I return a sofa?", "Yes, within 30 days."],
    ]
    assert [case["tier"] == "critical" for case in cases] == [False, True, False, False]
    assert "items.jsonl:4: is archived" in items.err
    assert "requierd" in items.err
