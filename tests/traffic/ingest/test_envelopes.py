"""Other tools' exports and tables of spans."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casemill.lib.bodies.columns import Columns, kind_of, parse_map
from casemill.lib.bodies.shapes import Unreadable
from tests.support.otlp import NOON, chat, export, fragments_in, key_values, span, taken
from tests.support.peers import EXPORTS, exported, opened, requests_of, through_csv
from tests.traffic.ingest.test_otlp import VALUES
from tests.traffic.ingest.test_run import listed, written

AGENTS = ("langfuse_observations_v2", "langsmith_runs", "phoenix_spans")
ASKED, SAID = {"role": "user", "content": "Any towels?"}, {"role": "assistant", "content": "Nine."}
START, END = "2026-01-01T12:00:00Z", "2026-01-01T12:00:02Z"


def facts(rows, *pairs):
    return [
        (request.model, request.input_tokens, request.output_tokens, bool(request.error), said(conversation))
        for request, conversation in requests_of(rows, *pairs)
    ]


def said(conversation):
    return [(message.role, message.content) for message in conversation.messages]


def camel_case(row):
    return {re.sub("_(.)", lambda found: found[1].upper(), name): value for name, value in row.items()}


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_is_read_alike_from_each_tool(name):
    requests = requests_of(exported(name)[::-1])
    first, conversation = requests[0]
    assert [bool(request.error) for request, _ in requests].count(True) == 1
    assert (len(requests), first.model, first.input_tokens, first.output_tokens) == (5, "gpt-4o", 200, 40)
    assert (first.tenant, first.session_id, first.user_id) == ("acme", "s1", "u-42")
    assert [role for role, _ in said(conversation)] == ["system", "user", "assistant", "tool", "assistant"]
    assert said(conversation)[-1][1] == "Order A-1001 has shipped and arrives Friday."


@pytest.mark.parametrize("name", [*AGENTS, "langfuse_traces", "litellm_logs"])
def test_csv_gives_the_same_requests(name, tmp_path):
    rows = exported(name)
    assert facts(through_csv(tmp_path / "rows.csv", rows)) == facts(rows)


def test_langfuse_is_read_in_camel_case_quoted_and_as_one_download(tmp_path):
    observations, traces = exported("langfuse_observations_v2"), exported("langfuse_traces")
    expected, rows = facts(observations), list(map(camel_case, observations))
    assert facts(rows) == facts(through_csv(tmp_path / "ui.csv", rows, json.dumps)) == expected
    assert (
        facts([{"trace": camel_case(traces[0]) | {"id": rows[0]["traceId"]}, "observations": rows}])
        == expected
    )


def test_a_langfuse_trace_is_the_request_only_without_its_calls():
    observations, traces = exported("langfuse_observations_v2"), exported("langfuse_traces")
    traces = [traces[0] | {"id": observations[0]["trace_id"]}]
    assert facts(traces + observations) == facts(observations)
    ((*_, messages),) = facts(traces)
    assert messages[-1] == ("assistant", "Order A-1001 has shipped and arrives Friday.")


def test_langsmith_runs_may_be_nested_or_only_the_roots():
    runs = {run["id"]: run | {"child_runs": []} for run in exported("langsmith_runs")}
    for run in runs.values():
        if parent := run.pop("parent_run_id"):
            runs[parent]["child_runs"].append(run)
            del run["trace_id"], run["dotted_order"]
    roots = [run for run in runs.values() if "trace_id" in run]
    assert facts(roots) == facts(exported("langsmith_runs"))
    alone = requests_of([root | {"child_runs": None, "prompt_tokens": 7} for root in roots])
    assert {request.input_tokens for request, _ in alone} == {7}
    assert [request.request_id for request, _ in alone] == [
        r["id"] for r in sorted(roots, key=lambda r: r["start_time"])
    ]


def test_columns_that_a_data_frame_spread_are_put_together_again():
    row = {
        "id": "r",
        "run_type": "llm",
        "inputs.prompts": "['Human: Any towels?']",
        "outputs.output": "Nine.",
    }
    ((*_, messages),) = facts([row | {"extra.metadata.ls_model_name": "small"}])
    assert messages == [("user", "Any towels?"), ("assistant", "Nine.")]


def test_phoenix_is_read_from_its_api_and_with_nested_attributes():
    rows = exported("phoenix_spans")
    spans = []
    for row in rows:
        attributes = {}
        for name, value in row.items():
            if name.startswith("attributes.") and "openinference" not in name:
                *path, leaf = name.split(".")[1:]
                node = attributes
                for step in path:
                    node = node.setdefault(step, {})
                node[leaf] = value
        context = {"trace_id": row["context.trace_id"], "span_id": row["context.span_id"]}
        own = {name: value for name, value in row.items() if "." not in name}
        spans.append(own | {"id": "U3Bhbjox", "context": context, "attributes": attributes})
    assert facts(spans) == facts(rows)


def test_litellm_gives_a_request_for_each_call():
    (good, _), (bad, conversation) = requests_of(exported("litellm_logs"))
    assert (good.request_id, good.session_id, good.user_id) == ("chatcmpl-83758ed0b78f47d9ac5e", "s1", "u-42")
    assert (good.input_tokens, good.error, bad.error, said(conversation)) == (
        *(100, None, "BadRequestError"),
        [("user", "boom")],
    )


def test_a_spend_log_has_its_prompt_in_the_request_that_the_proxy_got():
    row = {"request_id": "r", "call_type": "acompletion", "spend": 0.1, "startTime": START, "model": "small"}
    row |= {"messages": "{}", "proxy_server_request": json.dumps({"messages": [ASKED]}), "prompt_tokens": "3"}
    row["response"] = {"choices": [{"message": SAID}]}
    assert facts([row]) == [("small", 3, None, False, [("user", "Any towels?"), ("assistant", "Nine.")])]


def jaeger_tags(attributes):
    return [{"key": name, "type": "string", "value": value} for name, value in attributes.items()]


IDS = {"trace_id": "t-1", "span_id": 2, "parent_id": 1}
TEXT = {"input": "Any towels?", "output": "Nine."}
CALL = chat("Any towels?", "Nine.")
ONE_CALL = {
    "own table": [
        {"trace_id": "t-1", "span_id": 1, "name": "shop", "kind": "agent", "start_time": START, **TEXT},
        {
            **IDS,
            "parent_id": 1.0,
            "kind": "LLM",
            "model": "small",
            "start_time": START,
            "end_time": END,
            **TEXT,
        },
    ],
    "without kinds": [{**IDS, "model": "small", "timestamp": START, "latency_ms": "2000", **TEXT}],
    "spans inside a trace": [
        {
            "trace_id": "t-1",
            "spans": [{"id": 2, "type": "llm", "model": "small", "start": START, "end": END, **TEXT}],
        }
    ],
    "clickhouse": [
        {"TraceId": "t-1", "SpanId": "b", "ParentSpanId": "", "SpanKind": "Client", "Timestamp": START}
        | {"Duration": 2 * 10**9, "SpanAttributes": CALL, "ResourceAttributes": {"service.name": "shop"}}
    ],
    "otlp spans": [span(2, CALL, trace="t-1", seconds=2)],
    "jaeger": [
        {
            "traceID": "t-1",
            "processes": {"p1": {"serviceName": "shop"}},
            "spans": [
                {
                    "traceID": "t-1",
                    "spanID": "b2",
                    "operationName": "chat",
                    "references": [],
                    "processID": "p1",
                }
                | {
                    "startTime": int(NOON.timestamp()) * 10**6,
                    "duration": 2 * 10**6,
                    "tags": jaeger_tags(CALL),
                }
            ],
        }
    ],
    "langfuse api": [
        {
            "id": "g",
            "traceId": "t-1",
            "type": "GENERATION",
            "startTime": START,
            "endTime": END,
            "model": "small",
        }
        | {"input": [ASKED], "output": SAID, "createdAt": "2026-02-02T00:00:00Z"}
    ],
}


@pytest.mark.parametrize("form", ONE_CALL)
def test_a_table_of_spans_gives_a_request_under_its_own_trace_id(form):
    ((request, conversation),) = requests_of(ONE_CALL[form])
    assert (request.request_id, request.model, request.started_at, request.latency_ms) == (
        "t-1",
        "small",
        NOON,
        2000,
    )
    assert said(conversation) == [("user", "Any towels?"), ("assistant", "Nine.")]


def test_the_columns_of_a_table_of_spans_can_be_named():
    row = {"job": "t-1", "step": 2, "what": "llm", "asked": "Any towels?", "answer": "Nine.", "who": "mia"}
    pairs = ("span.trace_id=job", "span.id=step", "span.kind=what", "prompt=asked", "user_id=who")
    ((request, conversation),) = requests_of([row], *pairs)
    assert (request.request_id, request.user_id, len(conversation.messages)) == ("t-1", "mia", 2)


@pytest.mark.parametrize(
    ("row", "pairs"),
    [
        ({"trace_id": "t", "span_id": "s", "name": "chat", "prompt": "Hi", "response": "Hello"}, ()),
        ({"id": "7", "parent_id": "6", "prompt": "Hi"}, ()),
        ({"id": "7", "timestamp": START, "name": "chat", "input": "Hi", "output": "Hello"}, ()),
        ({"custom_id": "7", "prompt": "Hi", "response": "Hello"}, ()),
        ({**IDS, "prompt": "Hi"}, ("span.parent_id=",)),
        ({"id": "7", "run_type": "chain", "inputs": {"q": "Hi"}}, ("prompt=inputs.q",)),
    ],
)
def test_a_request_with_some_columns_of_a_span_stays_a_request(row, pairs):
    record = Columns(parse_map(pairs)).record(row)
    assert (kind_of(record), record["prompt"]) == ("request", "Hi")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"span_id": 2, "parent_span_id": 1, "kind": "llm", "input": "SECRET"}, "no trace id"),
        ({**IDS, "name": "SECRET", "input": "SECRET"}, "span.kind=COLUMN"),
        ({**IDS, "kind": "llm", "start_time": "SECRET"}, "start time is not a date"),
        ({**IDS, "attributes.llm.input_messages": "[{'SECRET"}, "cut short"),
        ({"id": "o", "traceId": "t", "parentObservationId": None, "type": "SECRET"}, "Langfuse"),
        ({"id": "r", "run_type": "SECRET", "inputs": {}}, "run_type"),
        ({"id": "r", "call_type": "aembedding", "startTime": START, "spend": 0}, "not a chat"),
        ({"custom_id": "7", "url": "/v1/embeddings", "body": {"input": "SECRET"}}, "not a chat"),
    ],
)
def test_a_row_that_is_not_understood_is_refused_with_its_cause(row, cause):
    with pytest.raises(Unreadable, match=cause) as refusal:
        opened([row])
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            {"traceId": "t", "name": "tone", "value": 3, "stringValue": "rude", "dataType": "CATEGORICAL"},
            {"request_id": "t", "type": "tone", "category": "rude"},
        ),
        (
            {
                "trace_id": None,
                "session_id": "s",
                "name": "fit",
                "value": 0,
                "source": "EVAL",
                "comment": "No",
            },
            {"session_id": "s", "type": "fit", "value": 0, "source": "model", "comment": "No"},
        ),
        (
            {
                "id": "f",
                "run_id": "r",
                "session_id": "project",
                "key": "thumbs",
                "score": None,
                "value": "up",
            },
            {"request_id": "r", "type": "thumbs", "value": "up"},
        ),
        (
            {"span_id": "s", "name": "fit", "annotator_kind": "LLM", "result": {"score": 0.5}},
            {"request_id": "s", "type": "fit", "value": 0.5, "source": "model"},
        ),
    ],
)
def test_scores_become_feedback(row, expected):
    assert opened([row]) == ([], [expected])


def test_tempo_is_read_with_its_base64_ids():
    ids = {"traceId": "q6urq6urq6urq6urq6urqw==", "spanId": "AAAAAAAAAAE="}
    batches = [{"instrumentationLibrarySpans": [{"spans": [span(1, CALL) | ids]}]}]
    batches[0]["resource"] = {"attributes": key_values({"service.name": "shop"})}
    expected = fragments_in(taken(export(span(1, CALL))))
    for document in {"batches": batches}, {"trace": {"resourceSpans": batches}}:
        assert (kind_of(document), fragments_in(taken(document))) == ("otlp", expected)


SAMPLES = [row for rows in ONE_CALL.values() for row in rows] + [
    exported(path.name.split(".")[0])[0] for path in sorted(EXPORTS.iterdir())
]


@settings(max_examples=150)
@given(
    st.sampled_from(SAMPLES).flatmap(lambda row: st.tuples(st.just(row), st.sampled_from(list(row)))), VALUES
)
def test_any_value_in_an_export_is_read_or_refused_for_a_cause(place, value):
    row, column = place
    if kind_of(Columns({}).record(row := row | {column: value})) == "export":
        try:
            spans, _ = opened([row])
        except Unreadable as refusal:
            spans = []
            assert "could not be read" not in str(refusal)  # noqa: PT017
        assert all(len(each.trace_id) == 32 for each in spans)


def test_exports_are_joined_across_files_and_batches_are_kept_apart(casemill, tmp_path):
    traces = {row["id"][2:]: row for row in exported("langfuse_traces")}
    observations = exported("langfuse_observations_v2")
    for row in observations:
        row["trace_id"] = traces[row["trace_id"][2:]]["id"]
    halves = [written(tmp_path / f"{n}.jsonl", [{"data": observations[n::2], "meta": {}}]) for n in range(2)]
    names = ("openai_batch_out", "langfuse_scores", "langfuse_traces")
    files = [halves[0], *(EXPORTS / f"{name}.jsonl.gz" for name in names), halves[1]]
    (summary,) = casemill.cli("run", *files, "--json").rows
    assert (summary["broken"], summary["new_feedback"], summary["unmatched_feedback"]) == (0, 5, 0)

    asked = exported("openai_batch_in")
    other = written(tmp_path / "other.jsonl", [asked[0] | {"body": {"messages": [ASKED]}}])
    assert casemill.cli("run", EXPORTS / "openai_batch_in.jsonl.gz").code == 0
    refused = casemill.cli("run", other)
    assert (refused.code, "another batch" in refused.err) == (2, True)

    requests = listed(casemill)
    assert len(requests) == 8
    assert [requests[row["id"]]["feedback"].keys() for row in traces.values()] == [{"rating"}] * 5
    assert (requests["b-0"]["model"], requests["b-0"]["input_tokens"]) == ("gpt-4o", 100)
    assert "dana.w@example.com" not in casemill.everything_stored()


def test_once_two_batches_share_an_id_no_answer_is_guessed_to_be_either_one_s():
    columns, line = Columns({}), exported("openai_batch_in")[0]
    columns.record(line)
    for row in line | {"body": {"messages": [ASKED]}}, exported("openai_batch_out")[0]:
        with pytest.raises(Unreadable, match="another batch"):
            columns.record(row)


ANTHROPIC = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Nine."}]}


@pytest.mark.parametrize(
    ("outcome", "error", "last"),
    [
        (
            {"response": None, "error": {"code": "batch_expired", "message": "Too late."}},
            "batch_expired",
            "user",
        ),
        (
            {"response": {"status_code": 429, "body": {"error": {"type": "limit"}}}, "error": None},
            "limit",
            "user",
        ),
        ({"result": {"type": "succeeded", "message": ANTHROPIC}}, None, "assistant"),
        ({"result": {"type": "expired"}}, "expired", "user"),
    ],
)
def test_a_batch_s_result_is_its_request_s_answer_or_error(outcome, error, last):
    asked = {"custom_id": "7", "params": {"model": "small", "messages": [ASKED]}}
    ((request, conversation),) = requests_of([{"custom_id": "7"} | outcome, asked])
    assert (request.request_id, request.error or None, conversation.messages[-1].role) == ("7", error, last)


def test_an_export_of_traces_that_came_live_leaves_them_as_they_are(casemill):
    def sent(app, seconds):
        spans = (span(1, chat(), seconds=seconds, trace=f"{number:032x}") for number in range(1, 9))
        return export(*spans, resource={"service.name": app})

    casemill.api.post("/v1/traces", sent("shop", 1.5))
    casemill.settle()
    casemill.api.post("/v1/imports/rows", [sent("default", 2)])
    casemill.settle()
    found = [(row["app"], row["latency_ms"], row["model_calls"]) for row in casemill.api.rows("/v1/requests")]
    assert found == [("shop", 1500, 1)] * 8
