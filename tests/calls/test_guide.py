"""The Python guide's blocks, typed in as they stand."""

import subprocess
import sys

import pandas as pd
import pytest

from casemill.client import BadInput, NotFound, connect
from casemill_contracts.native import NativeRequest
from tests.support.manual import ROOT, blocks

CHAT = [{"role": "user", "content": "Is it open?"}, {"role": "assistant", "content": "Yes."}]


@pytest.fixture
def client(casemill):
    with connect(casemill.url, f"{casemill.token}\n") as client:
        requests = [
            NativeRequest(request_id=f"r-{n}", messages=CHAT, model="m", latency_ms=n) for n in (1, 2, 3)
        ]
        client.ingest.send_requests(requests)
        yield client


def test_the_guide_leads_from_feedback_to_a_verdict(casemill, client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CASEMILL_URL", casemill.url)
    monkeypatch.setenv("CASEMILL_TOKEN", casemill.token)
    names = {}
    for block in blocks(ROOT / "docs/guides/python.md", "python")[:-1]:
        exec(block, names)
        casemill.settle()
    names["client"].close()
    assert names["frame"][["request_id", "feedback.rating"]].values.tolist() == [["r-1", 0]]
    assert "PASS: answer" in capsys.readouterr().out
    assert names["verdict"].report.report_hash in (tmp_path / "report.html").read_text()


def test_a_dataframe_has_real_types_even_without_rows_and_a_change_of_mind_counts(casemill, client):
    for value in (1, 0, 1):
        client.feedback("r-2", value)
    client.feedback("r-3", type="retry", value=True)
    casemill.settle()
    frame = client.dataframe(sort="latency").set_index("request_id")
    assert list(frame.index) == ["r-3", "r-2", "r-1"]
    assert frame["feedback.rating"].fillna(-1).tolist() == [-1, 1, -1]
    assert frame["feedback.retry"].count() == 1
    assert [list(each) for each in frame["tools"]] == [[], [], []]
    assert frame["started_at"].max() <= pd.Timestamp.now("UTC")
    empty = client.dataframe("model=other")
    assert (len(empty), empty["started_at"].dtype) == (0, frame["started_at"].dtype)
    assert "feedback.rating" in empty


def test_a_mistake_raises_with_its_cause_and_loses_nothing_else(casemill, client, tmp_path, monkeypatch):
    for mistake, cause in (
        (lambda: client.feedback("r-1", 4), "scale"),
        (lambda: client.feedback("r-1", 0, coment="typo"), "coment: unknown name"),
        (lambda: client.table(sinse="7d"), "sinse: unknown name"),
        (lambda: client.replay("regression", "engine.yml"), "Cannot read the engine"),
        (lambda: client.replay("regression", print, policy="known_bugs"), "no policy known_bugs"),
        (lambda: connect("localhost:4318"), "scheme"),
        (lambda: connect(casemill.url, ""), "empty"),
        (lambda: connect(casemill.url, f"“{casemill.token}”"), "Copy it again"),
        (lambda: client.write_cases("cases.yaml"), "cases import"),
        (lambda: client.write_cases([{"id": "a", "input": "Hello?"}, {"id": "b"}]), "1 of 2 .* case 2"),
    ):
        with pytest.raises(BadInput, match=cause):
            mistake()
    assert [each.case_id for each in client.cases.list()] == ["a"]
    monkeypatch.setenv("CASEMILL_DATA_DIR", str(tmp_path / "elsewhere"))
    with pytest.raises(NotFound, match="no data folder"):
        connect()
    assert not (tmp_path / "elsewhere").exists()


def test_a_program_that_sends_feedback_loads_no_engine_and_no_model(casemill):
    program = (
        "import sys; import casemill.pytest_plugin.hooks; assert 'pydantic' not in sys.modules;"
        "from casemill.client import connect; connect(*sys.argv[1:]).feedback('r-1', 0); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, casemill.url, casemill.token], capture_output=True, text=True
    )
    loaded = {name.partition(".")[0] for name in done.stdout.split()}
    assert "casemill" in loaded, done.stderr
    heavy = {"chdb", "clickhouse_connect", "aiokafka", "onnxruntime", "spacy", "numpy", "pyarrow", "fastapi"}
    assert not loaded & heavy
