"""Traces that are drawn before their last span has come."""

import json
from unittest import mock

import pytest

from casemill.platform.settings.settings import Settings
from casemill.release.replay.sets import choose
from casemill.review.sampling.tables.draws import DrawRow
from casemill.traffic.assembly.hooks import DRAWN_AS
from casemill_contracts.events.samples import DrawRequested
from tests.support.otlp import chat, export, span

QUESTION = {"role": "user", "content": "Where is my order?"}
CALL = {
    "role": "assistant",
    "parts": [{"type": "tool_call", "id": "c1", "name": "get_order", "arguments": {}}],
}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "packed"}]}


@pytest.fixture
def settings(tmp_path):
    return Settings(
        data_dir=tmp_path / "data", curation={"no_evaluation": ["bank"]}, labeling={"double_share": 0}
    )


def trace(number):
    return f"{number:032x}"


def begin(casemill, number):
    first = span(2, chat([QUESTION], [CALL]), parent=1, trace=trace(number))
    casemill.api.post("/v1/traces", export(first))
    casemill.settle()


def end(casemill, number):
    last = span(3, chat([QUESTION, CALL, RESULT], "It is packed."), parent=1, start=2, trace=trace(number))
    root = span(1, {"request.id": f"r{number}", "tenant.id": "bank"}, seconds=4, trace=trace(number))
    casemill.api.post("/v1/traces", export(last, root))
    casemill.settle()


def samples(casemill):
    """Read from the store, since an export would count as somebody having seen them."""
    rows = casemill.store.query("SELECT request_id, tenant, unreplayable, conversation FROM samples")
    return sorted((*list(row.values())[:3], len(json.loads(row["conversation"])["messages"])) for row in rows)


def listed(casemill, path, *fields):
    table = path.removeprefix("/v1/")
    rows = casemill.store.query(f"SELECT * FROM {table}") if table == "tasks" else casemill.api.rows(path)
    return sorted(tuple(row[name] for name in fields) for row in rows)


@pytest.mark.trial
def test_a_running_trace_waits_however_it_is_drawn_and_ends_as_one_whole_sample(casemill):
    begin(casemill, 1)
    [key] = (row["trace_key"] for row in casemill.store.query("SELECT trace_key FROM requests"))

    assert casemill.cli("samples", "draw", "--json").rows
    assert "still running" in casemill.cli("samples", "add", trace(1)).err
    assert casemill.cli("samples", "now", "--json").rows[0]["drawn"] == 1
    others = (("targeted", "alert"), ("shadow", "shadow"), ("judge", "judging"))
    casemill.commit(
        events=[
            DrawRequested(purpose=p, source_kind=kind, source_id=kind, trace_keys=[key]) for p, kind in others
        ]
    )
    assert choose(casemill.context, "traffic", None, None, None).source.left_out == {"still running": 1}
    casemill.tick()
    assert listed(casemill, "/v1/draws", "text") == [("waiting",)] * 7
    assert samples(casemill) == listed(casemill, "/v1/tasks", "task_id") == []
    [(sample_id,)] = listed(casemill, "/v1/requests", "sample_id")
    assert "still running" in casemill.http.get(f"/samples/{sample_id}").text

    end(casemill, 1)
    assert casemill.cli("samples", "add", "r1", "--json").rows == [
        {"sample_id": sample_id, "request_id": "r1"}
    ]

    assert samples(casemill) == [("r1", "bank", "", 4)]
    for path, rows in {"/v1/draws": 7, "/v1/samples": 1, "/v1/tasks": 1, "/v1/requests": 1}.items():
        assert (
            listed(casemill, path, "sample_id", "request_id", "tenant") == [(sample_id, "r1", "bank")] * rows
        )
    # The id that came late is taken, although the sample's id does not follow from it.
    casemill.api.post("/v1/traces", export(span(1, chat(request__id="r1"), trace=trace(2))))
    casemill.settle()
    assert listed(casemill, "/v1/requests", "request_id") == [(trace(2),), ("r1",)]


@pytest.mark.trial
def test_a_silent_trace_becomes_a_sample_and_late_spans_never_change_what_was_labelled(casemill, tmp_path):
    for number in (1, 2, 3):
        begin(casemill, number)
    ids = [row["sample_id"] for row in casemill.cli("samples", "add", *map(trace, (1, 2, 3)), "--json").rows]
    casemill.clock.advance(seconds=casemill.settings.grace.total_seconds() + 1)
    casemill.tick()
    assert samples(casemill) == [(trace(number), "", "", 2) for number in (1, 2, 3)]

    assert casemill.http.get(f"/requests/{trace(1)}").is_success  # which is not reading its sample
    assert casemill.http.get(f"/samples/{ids[1]}").is_success
    (tmp_path / "labels.csv").write_text(f"sample_id,label,annotator\n{ids[2]},pass,ann\n")
    assert casemill.cli("labels", "import", tmp_path / "labels.csv").code == 0
    casemill.settle()
    assert listed(casemill, "/v1/cases", "state") == [("accepted",)]
    for number in (1, 2, 3):
        end(casemill, number)

    assert samples(casemill) == [
        ("r1", "bank", "", 4),
        ("r2", "bank", "truncated", 2),
        ("r3", "bank", "truncated", 2),
    ]
    assert listed(casemill, "/v1/tasks", "request_id", "tenant") == [(f"r{n}", "bank") for n in (1, 2, 3)]
    assert listed(casemill, "/v1/cases", "request_id", "state") == [("r3", "rejected")]


def test_a_draw_that_assembly_missed_is_caught_up_with(casemill):
    begin(casemill, 1)
    casemill.cli("samples", "add", trace(1))
    with mock.patch.dict(casemill.context.answers, {DRAWN_AS: lambda store, keys: {}}):
        end(casemill, 1)
    casemill.cli("samples", "draw")
    casemill.cli("samples", "add", "r1")

    casemill.tick()

    [draw] = casemill.store.where(DrawRow)
    assert samples(casemill) == [("r1", "bank", "", 4)]
    assert listed(casemill, "/v1/requests", "sample_id") == [(draw.sample_id,)]
