"""What the captures do not show: other forms of the conventions, and bad records."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casemill.lib.errors import BadInput, TooLarge
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.otlp import export as exports
from casemill.traffic.ingest.otlp.from_protobuf import protobuf_records
from casemill_contracts.raw import Fragment
from tests.support.otlp import (
    CAPTURES,
    KEY,
    NOON,
    TRACE,
    any_value,
    assembled,
    chat,
    export,
    feedback_in,
    fragments_in,
    key_values,
    log,
    nanoseconds,
    request_of,
    span,
    taken,
)

EVALUATION = "gen_ai.evaluation.result"


def evaluation(name="user_feedback", **score):
    return {"gen_ai.evaluation.name": name} | {f"gen_ai.evaluation.score.{k}": v for k, v in score.items()}


def test_our_own_spans_are_never_ingested():
    batch = taken(export(span(1, chat()), resource={"service.namespace": "casemill"}))
    assert (batch.accepted, batch.outcome.events) == (1, [])


def test_spans_and_logs_that_say_nothing_about_a_request_are_dropped():
    batch = taken(export(span(2, {"db.statement": "SELECT 1"}, parent=1), log(2, "", body="hello", trace="")))
    assert (batch.accepted, batch.outcome.events) == (2, [])


@pytest.mark.parametrize(("service", "app"), [("unknown_service:python", "support"), ("shop", "shop")])
def test_a_phoenix_project_names_an_application_that_has_no_name(service, app):
    resource = {"service.name": service, "openinference.project.name": "support"}
    [fragment] = fragments_in(taken(export(span(1, chat()), resource=resource)))
    assert fragment.app == app


def test_only_chosen_attributes_are_kept():
    root = span(1, {"request.id": "r-7", "tenant.id": "acme", "plan": "pro", "http.url": "/secret"})
    request, _ = request_of(root, span(2, chat(), parent=1), attributes=["plan"])
    assert (request.request_id, request.tenant, request.aliases[:2]) == ("r-7", "acme", ("r-7", TRACE))
    assert request.attributes == {"plan": "pro", "request_model": "small"}


def test_text_may_come_in_the_first_conventions_span_events():
    texts = {"prompt": '[{"role": "user", "content": "Hi"}]', "completion": "Hello"}
    events = [
        {"name": f"gen_ai.content.{side}", "attributes": key_values({f"gen_ai.{side}": text})}
        for side, text in texts.items()
    ]
    (fragment,) = fragments_in(taken(export(span(1, {"gen_ai.request.model": "small"}, events=events))))
    assert [(each.role, each.content) for each in fragment.conversation.messages] == [
        ("user", "Hi"),
        ("assistant", "Hello"),
    ]


def test_a_value_cut_by_the_length_limit_is_kept_for_drift_and_not_for_replay():
    attributes = chat([{"role": "user", "content": "Where is it?"}, {"role": "user", "content": "x" * 500}])
    attributes["gen_ai.input.messages"] = attributes["gen_ai.input.messages"][:200]
    request, conversation = request_of(span(1, attributes))
    assert (request.unreplayable, request.language, conversation.user_text) == (
        "truncated",
        "en",
        "Where is it?",
    )


def test_hidden_content_is_no_content():
    hidden = {"openinference.span.kind": "LLM", "input.value": "__REDACTED__", "output.value": "__REDACTED__"}
    assert request_of(span(1, hidden))[0].unreplayable == "no_content"


def test_a_history_that_the_provider_keeps_cannot_be_replayed():
    body = json.dumps({"input": "And then?", "previous_response_id": "resp_1"})
    request, conversation = request_of(span(1, {"openinference.span.kind": "LLM", "input.value": body}))
    assert (request.unreplayable, conversation.user_text) == ("remote_history", "And then?")


def test_a_hosted_tools_address_and_headers_are_dropped():
    hosted = [{"type": "mcp", "server_url": "https://mcp.invalid", "headers": {"X-Key": "1"}}]
    assert request_of(span(1, chat(gen_ai__tool__definitions=json.dumps(hosted))))[1].tools == (
        {"type": "mcp"},
    )


def test_a_retrieval_span_keeps_its_passages_in_order():
    found = {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.data_source.id": "faq-v2",
        "gen_ai.retrieval.query.text": "parcels",
        "gen_ai.retrieval.documents": [{"id": "b", "score": 0.9}, {"id": "a", "score": 0.1}],
    }
    (retrieval,) = request_of(span(1, found), span(2, chat(), start=1))[1].retrievals
    assert (retrieval.index_version, [passage.id for passage in retrieval.passages]) == ("faq-v2", ["b", "a"])


def test_an_event_that_holds_a_whole_call_needs_no_trace():
    request, conversation = request_of(log(0, "gen_ai.client.inference.operation.details", chat(), trace=""))
    assert (request.started_at, len(conversation.messages)) == (NOON, 2)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (evaluation(value=0.0), ("rating", 0.0, "user")),
        (evaluation(value=-1, label="Thumbs Down"), ("rating", 0.0, "user")),
        (evaluation("Relevance", value=0.75), ("relevance", 0.75, "evaluator")),
    ],
)
def test_an_evaluation_is_feedback_as_a_log_record_and_as_a_span_event(attributes, expected):
    event = {"name": EVALUATION, "timeUnixNano": nanoseconds(0), "attributes": key_values(attributes)}
    logged, on_span = feedback_in(
        taken(export(log(1, EVALUATION, attributes)), export(span(1, events=[event])))
    )
    assert logged == on_span
    assert (logged.target, logged.type, logged.value, logged.source) == (TRACE, *expected)


def test_a_score_on_another_scale_is_refused_and_its_span_is_not():
    annotated = chat(**{"annotations.0.annotation.name": "stars", "annotations.0.annotation.score": 4})
    batch = taken(export(span(1, annotated), log(1, EVALUATION, evaluation(value=4))))
    assert (batch.accepted, len(batch.rejected), len(fragments_in(batch)), feedback_in(batch)) == (
        1,
        1,
        1,
        [],
    )
    assert [fault.reason for fault in batch.outcome.rows] == ["invalid_feedback"] * 2


def nested(depth):
    return "x" if depth == 0 else [nested(depth - 1)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (span(2, chat(), trace="SECRET"), "trace id"),
        (span(2, chat(), trace="0" * 32), "no trace id"),
        (span(2, chat(), startTimeUnixNano="SECRET"), "type"),
        (span(2, chat(), startTimeUnixNano=str(2**63)), "after 2099"),
        (span(2, {"SECRET": nested(70)}), "nested"),
        (
            span(2, chat(gen_ai__tool__definitions=json.dumps([{"name": "a", "parameters": nested(70)}]))),
            "nested",
        ),
        (span(2) | {"attributes": "SECRET"}, "type"),
    ],
)
def test_a_bad_span_costs_only_itself(bad, cause):
    batch = taken(export(span(1, chat()), bad, span(3, chat())))
    (refusal,) = batch.rejected
    assert cause in refusal.reason
    assert "SECRET" not in refusal.reason
    assert (batch.accepted, len(fragments_in(batch))) == (2, 2)


def test_spans_past_the_limit_of_a_trace_are_refused(monkeypatch):
    monkeypatch.setattr(exports, "MAX_FRAGMENTS", 3)
    batch = taken(export(*(span(number, chat()) for number in range(1, 6)), span(1, chat(), trace="cd" * 16)))
    assert (batch.accepted, [fault.reason for fault in batch.outcome.rows]) == (4, ["trace_too_large"] * 2)


def test_an_export_past_the_limit_is_refused_whole(monkeypatch):
    monkeypatch.setattr(exports, "MAX_RECORDS", 2)
    with pytest.raises(TooLarge):
        taken(export(span(1), span(2), span(3)))


WORDS = [
    "type",
    "role",
    "content",
    "parts",
    "text",
    "tool_call",
    "tool-result",
    "image",
    "function",
    "name",
    "id",
]
WORDS += [
    "tool",
    "assistant",
    "messages",
    "choices",
    "message",
    "value",
    "data",
    "tool_calls",
    "output",
    "{",
    "[{",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=8,
)
SAMPLES = [json.loads(path.read_bytes()) for path in sorted(CAPTURES.glob("*/*.1.traces.json"))]
SAMPLES += [json.loads(path.read_bytes()) for path in sorted(CAPTURES.glob("*/*.logs.json"))]


def places(value):
    """Every container and key under a value."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def survives(batch):
    """Nothing failed unexpectedly, and what was taken can be stored, read back and assembled."""
    assert not [each for each in batch.rejected if "could not be read" in each.reason]
    assembled([Fragment.model_validate_json(each.model_dump_json()) for each in fragments_in(batch)])


@settings(max_examples=200)
@given(st.sampled_from(range(len(SAMPLES))), st.lists(VALUES, min_size=1, max_size=6), st.randoms())
def test_a_capture_with_any_values_in_it_is_read_or_refused(index, values, random):
    document = copy.deepcopy(SAMPLES[index])
    everywhere = list(places(document))
    attributes = [(holder, key) for holder, key in everywhere if key in ("value", "body")]
    for value in values:
        holder, key = random.choice(attributes)
        holder[key] = any_value(random.choice([value, json.dumps(value), json.dumps([value])]))
    holder, key = random.choice(everywhere)
    holder[key] = values[0]
    survives(taken(document))


@given(st.sampled_from(sorted(CAPTURES.glob("*/*.traces.pb"))), st.randoms())
def test_damaged_protobuf_is_read_or_refused(path, random):
    body, batch = bytearray(path.read_bytes()), Batch(KEY, "live", NOON)
    for _ in range(3):
        body[random.randrange(len(body))] = random.randrange(128)
    try:
        exports.take_export(batch, protobuf_records("traces", bytes(body)), ())
    except BadInput:
        return
    survives(batch)
