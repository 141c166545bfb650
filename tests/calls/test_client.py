import ast
import importlib
import json
import pkgutil
import re
from pathlib import Path
from typing import get_args

import httpx2 as httpx
import pytest

from casemill import calls
from casemill.client import Client
from casemill.lib.errors import BadInput, CasemillError, Conflict
from casemill.lib.ids import content_hash
from casemill.platform.web.openapi import reply_types
from casemill_contracts.api.assembly import RequestFilter
from casemill_contracts.api.gate import NewReport
from casemill_contracts.api.labels import Judgement
from casemill_contracts.api.sampling import NewSamples
from casemill_contracts.checks import Expectation, PhraseCheck
from casemill_contracts.feedback import NativeFeedback
from casemill_contracts.native import NativeRequest
from casemill_contracts.policy import Policy
from casemill_contracts.results import ResultRecord
from tests.support.routes import OTLP, ROUTES

ANSWERS = json.loads((Path(__file__).parents[1] / "e2e/upgrade/format_1/answers.json").read_bytes())
REPORT = ANSWERS["/v1/reports/rpt_4370df7602624de27639"]
MANIFEST = ANSWERS["/v1/runs/run_2695f25851bbee26449d/manifest"]


def answering(*replies):
    """A client of a server that gives these replies, a line each."""
    text = "".join(f"{json.dumps(reply)}\n" for reply in replies)
    transport = httpx.MockTransport(lambda request: httpx.Response(200, text=text))
    return Client(httpx.Client(base_url="http://127.0.0.1", transport=transport))


def calls_made():
    """The route of each method, and the reply that it expects."""
    for found in pkgutil.iter_modules(calls.__path__, "casemill.calls."):
        module = importlib.import_module(found.name)
        for node in ast.walk(ast.parse(Path(module.__file__).read_text("utf-8"))):
            match node:
                case ast.Call(func=ast.Attribute(attr="_one" | "_rows" as how), args=[reply, route, *_]):
                    yield route.value, (how, eval(ast.unparse(reply), vars(module)))
                case ast.Call(func=ast.Attribute(attr="_file"), args=[route, *_]):
                    yield route.value, None


def test_every_route_has_a_method_that_expects_its_reply():
    routes = {re.sub(r"{[\w:]+}", "{}", name): route for name, route in ROUTES.items() if name not in OTLP}
    made = [(name, expected) for name, expected in calls_made() if " /v1/" in name]
    assert {name for name, _ in made} == routes.keys()
    for name, (how, reply) in (each for each in made if each[1]):
        declared = reply_types(routes[name].endpoint)
        if how == "_rows":
            assert reply is declared[0].row_type, name
        else:
            assert (get_args(reply) if len(declared) > 1 else (reply,)) == declared, name


def test_the_command_and_the_demo_name_no_route():
    root = Path(calls.__file__).parents[1]
    sources = {
        path: path.read_text("utf-8") for part in ("cli", "demo") for path in root.glob(f"{part}/*.py")
    }
    assert root / "demo/tour.py" in sources
    assert [path.name for path, source in sources.items() if re.search("[\"']/v1/", source)] == []


def test_fields_that_a_newer_server_adds_are_passed_over_even_where_people_may_add_none():
    newer = MANIFEST | {"new": 1, **{name: MANIFEST[name] | {"new": 1} for name in ("policy", "candidate")}}
    assert answering(newer).runs.manifest("run_1").model_dump(mode="json") == MANIFEST


def test_rows_that_are_passed_on_keep_a_newer_servers_fields():
    newer = ANSWERS["/v1/cases"][0] | {"new": 1}
    rows = answering(newer).cases.list()
    assert [case.case_id for case in rows] == [newer["case_id"]]
    assert list(rows.as_json()) == [newer]


def test_another_versions_report_is_written_as_it_was_hashed():
    other = {name: value for name, value in REPORT.items() if name != "rag"} | {"new": 1}
    other["standing"] = REPORT["standing"] | {"sound": True}
    report = answering(other).reports.get("rpt_1")
    assert (report.verdict, report.rag) == (REPORT["verdict"], None)
    assert report.model_dump(mode="json") == other


def test_a_reply_that_is_not_understood_is_no_fault_of_the_users_and_is_not_quoted():
    with pytest.raises(CasemillError, match=r"not understood .*case_version") as raised:
        list(answering(ANSWERS["/v1/cases"][0] | {"case_version": "private"}).cases.list())
    assert raised.value.status == 500
    assert "private" not in str(raised.value)


def test_a_program_sends_traffic_and_labels_it_with_models_alone(casemill):
    client = Client(casemill.http)
    messages = [{"role": "user", "content": "Is it open?"}, {"role": "assistant", "content": "Yes."}]
    receipt = client.ingest.send_requests([NativeRequest(request_id="a b", messages=messages)], app="shop")
    client.ingest.send_feedback([NativeFeedback(request_id="a b", type="rating", value=1)])
    client.settle()
    [request] = client.requests.list(RequestFilter(app="shop"))
    assert (receipt.accepted, request.request_id, request.feedback) == (1, "a b", {"rating": 1})

    client.samples.add(NewSamples(request_ids=["a b"]))
    client.settle()
    assert [task.sample_id for task in client.tasks.export()] == [request.sample_id]
    lease = client.leases.take().lease
    assert lease.messages[lease.answer_index].content == "Yes."
    checks = Expectation(required=[PhraseCheck(text="No")])
    assert client.leases.label(lease.lease_id, Judgement(label="fail", checks=checks)).label == "added"
    assert [label.checks for label in client.labels.export()] == [checks]


def test_a_skipped_result_and_an_idempotency_key_reach_the_gate(casemill):
    client = Client(casemill.http)
    results = [
        ResultRecord(case_id=name, config="new", passed=passed) for name, passed in (("a", True), ("b", None))
    ]
    floor = Policy(min_pass_rate=0.5)
    report = client.reports.create(NewReport(results=results, candidate="new", policy=floor), "key")
    assert report.candidate.statuses == {"passed": 1, "skipped": 1}
    written = report.model_dump(mode="json")
    body = {name: written[name] for name in written.keys() - {"report_id", "report_hash", "standing"}}
    assert content_hash(body) == report.report_hash
    with pytest.raises(Conflict):
        client.reports.create(NewReport(results=results[:1], candidate="new", policy=floor), "key")


def test_the_command_refuses_a_bad_value_in_the_servers_words(casemill):
    with pytest.raises(BadInput) as raised:
        casemill.api.get("/v1/quality", by="colour", days=0)
    printed = casemill.cli("quality", "--by", "colour", "--days", "0")
    assert (printed.code, printed.err) == (2, f"Error: {raised.value}\n")
