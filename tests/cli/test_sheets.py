"""Files as spreadsheets, data frames and other tools leave them, on the way from the reader to a record."""

import json
from unittest import mock

import pytest

from casemill.cli.case_files import read_cases
from casemill.cli.documents import DocumentFile
from casemill.cli.import_summary import unused_lines
from casemill.cli.importing import Reader
from casemill.lib.bodies.columns import kind_of, parse_map
from casemill.lib.bodies.logged import folded
from casemill.lib.bodies.shapes import Unreadable
from casemill.review.curation.written import WrittenCase
from casemill.traffic.assembly.sentences import facts_among
from casemill.traffic.ingest.feedback import read_feedback, split_verdicts
from casemill.traffic.ingest.native import Defaults, read_request
from casemill.traffic.ingest.scores import Scales
from tests.support.peers import EXPORTS, exported
from tests.traffic.ingest.test_run import listed, written


@pytest.fixture
def read(tmp_path):
    def one(record):
        try:
            if kind_of(record) == "request":
                return read_request(folded(record), Defaults(), lambda: "x")
            found = (read_feedback(each, Defaults(), Scales()) for each in split_verdicts(record))
            return [(each.target, each.type, each.value, each.comment) for each in found]
        except Unreadable as error:
            return str(error)

    def all_of(text, *pairs):
        """Each row's request, its feedback, or why it is refused."""
        (path := tmp_path / "rows").write_text(text)
        reader, problems = Reader(parse_map(pairs), None), []
        reader.report = problems.append
        (chunk,) = reader.chunks(path)
        return [one(json.loads(each)) if each else problems.pop(0).reason for each in chunk.records]

    return all_of


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("request_id,model,rating,comment\nr,m,down,Cut\n", [("r", "rating", 0, "Cut")]),
        ("request_id,rating,text\nr,down,Useless\n", [("r", "rating", 0, "Useless")]),
        ("id,message_id,session_id,rating\n1,r,s,up\n", [("r", "rating", 1, None)]),
        (
            "request_id,stars,thumbs,comment\nr,5,down,Hm\n",
            [("r", "stars", 1, None), ("r", "rating", 0, "Hm")],
        ),
        ("request_id,stars\nr,★★★★☆\n", [("r", "rating", 0.75, None)]),
        ("request_id,rating\nr,4/5\n", [("r", "rating", 0.75, None)]),
        ("request_id,rating\nr,8 out of 10\n", [("r", "rating", 0.8, None)]),
        ("request_id,stars,comment\nr,,\n", "it is feedback, but has no value, stars, category or comment"),
    ],
)
def test_a_feedback_file_gives_feedback_on_its_target(read, text, expected):
    assert read(text) == [expected]


def test_a_request_s_rating_has_a_remedy_that_leaves_feedback_files_whole(read):
    assert "--map feedback.rating=thumbs" in "".join(unused_lines(["plan", "thumbs"]))
    assert read("request_id,thumbs\nr,up\n", "feedback.rating=thumbs") == [[("r", "rating", 1, None)]]
    assert read("id,text,rating\nr,Hi,1\n")[0].conversation.messages[0].content == "Hi"
    assert read("request_id,text,rating\nr,Hi,1\n", "prompt=text")[0].request_id == "r"


@pytest.mark.parametrize(
    ("rows", "latency"),
    [
        ("1.500;\nm;900,5;", 1500),
        ("1,500;\nm;900,5;", 1.5),
        ("1,500;\nm;900.5;", 1500),
        ("1.500;\nm;900;0,03", 1500),
        ("1.500;0,03\nm;900.5;", 1.5),
        ("1.500;\nm;900;", 1.5),
    ],
)
def test_a_column_s_decimal_mark_is_settled_by_its_file(read, rows, latency):
    assert read(f"model;latency_ms;cost\nm;{rows}\n")[0].latency_ms == latency


def test_a_status_says_that_a_call_failed_unless_an_error_says_more(read):
    text = "model,status,error\nm,200,\nm,500,\nm,Failed,\nm,open,\nm,429,Limit\n"
    assert [each.error for each in read(text)] == [None, "500", "failed", None, "Limit"]
    assert read("model,status\nm,failed\n", "error=")[0].error is None


def test_a_cut_row_a_rounded_id_and_columns_that_disagree_are_refused_with_their_cause(read):
    merged, rounded, twice, short, cut = read("id,Model,model\na,,m\n1.23457E+17,m,\nc,m,n\nd,m\ne,m")
    assert (merged.model, short.model) == ("m", "m")
    assert ("spreadsheet" in rounded, "Model and model" in twice, "cut short" in cut) == (True,) * 3


def test_a_body_that_a_data_frame_spread_over_columns_is_read_whole(read):
    answered, failed = read(
        "request.contents,response.candidates,response.usageMetadata.promptTokenCount,response.error.code\n"
        """"[{'parts': [{'text': 'Hi'}]}]","[{'content': {'parts': [{'text': '42'}]}}]",17.0,\n"""
        """"[{'parts': [{'text': 'Hi'}]}]",,,429.0\n"""
    )
    assert [each.content for each in answered.conversation.messages] == ["Hi", "42"]
    assert (answered.input_tokens, answered.error, failed.error) == (17, None, "429")
    assert read("text,input.length,response.id\nHi,2,r\n") == read("text\nHi\n")


@pytest.mark.parametrize(
    "frame",
    [
        {"columns": ["id", "model"], "index": [0], "data": [["a", "m"]]},
        {"schema": {"fields": []}, "data": [{"index": 0, "id": "a", "model": "m"}]},
        {"0": {"id": "a", "model": "m"}},
    ],
)
def test_a_data_frame_s_json_is_read_in_each_orient(read, frame):
    assert read(json.dumps(frame)) == read("id,model\na,m\n")


@pytest.mark.parametrize("name", ["openai_batch_in", "langfuse_traces"])
def test_cases_come_from_exports_whose_rows_are_requests(name):
    cases = [WrittenCase.model_validate(row.fields) for row in read_cases(EXPORTS / f"{name}.jsonl.gz")]
    assert [case.is_whole for case in cases] == [True] * len(exported(name))


@pytest.mark.parametrize("name", ["langsmith_runs", "phoenix_spans"])
def test_spans_give_a_corpus_their_text_and_are_no_cases(name):
    (rows,) = DocumentFile(path := EXPORTS / f"{name}.jsonl.gz", None).batches(1000)
    assert any("A-1001" in turn for row in rows for turn in getattr(row, "turns", ()))
    assert "casemill run" in next(read_cases(path)).reason


def test_an_attribute_named_for_text_or_a_person_is_no_fact_unless_the_settings_name_it():
    private = ["gen_ai.prompt.0.content", "userInput", "answer", "enduser.name", "user.id", "db.password"]
    facts = ["plan", "prompt_version", "input_tokens", "service.name", "user_tier", "content_type", "query"]
    assert list(facts_among(dict.fromkeys(private + facts, "word"), {"query"})) == facts


def test_spans_batches_and_cache_hits_through_run_and_what_it_says_when_it_cannot_finish(casemill, tmp_path):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "db.system": "zeppelin"}
    span = {"TraceId": "e" * 32, "SpanId": "d" * 16, "ParentSpanId": "", "SpanAttributes": attributes}
    cached = exported("litellm_logs")[0] | {"id": "hit", "cache_hit": True, "response_cost": 0}
    asked, answer = exported("openai_batch_in"), exported("openai_batch_out")[0]
    failed = {"custom_id": asked[1]["custom_id"], "response": None, "error": {"code": "batch_expired"}}
    rows = [span | {"Tier": "gold"}, cached, *asked, failed, answer, {"id": "r", "model": "m"}]
    done = casemill.cli("run", written(tmp_path / "a.jsonl", rows), "--map", "attributes.tier=Tier", "--json")
    requests = listed(casemill)
    assert requests["e" * 32]["attributes"] == {"tier": "gold", "request_model": "m"}
    assert "zeppelin" not in casemill.everything_stored()
    assert (requests["hit"]["cost_usd"], done.rows[0]["unanswered"]) == (0, len(asked) - 2)
    assert requests[failed["custom_id"]]["started_at"] == requests[answer["custom_id"]]["started_at"]

    other = written(tmp_path / "b.jsonl", [{"id": "r", "model": "n"}] * 2)
    assert casemill.cli("run", other).err.count("imports undo") == 1
    with mock.patch.object(Reader, "count", side_effect=KeyboardInterrupt):
        stopped = casemill.cli("run", other)
    newest = casemill.cli("imports", "list", "--json").rows[0]
    assert (stopped.code, f"imports undo {newest['import_id']}" in stopped.err) == (130, True)
