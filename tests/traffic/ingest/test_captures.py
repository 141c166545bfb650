"""Exports of real instrumentation libraries, against what the application really did."""

import hashlib
import json
import random

import pytest

from tests.support.otlp import CAPTURES, assembled, captured, feedback_in, fragments_in, taken

EXPECTED = [
    pytest.param(path.parent.name, trace, id=f"{path.parent.name}-{trace['scenario']}")
    for path in sorted(CAPTURES.glob("*/expected.json"))
    for trace in json.loads(path.read_bytes())
]
AGENTS = ["vercel-current", "vercel-legacy", "pydantic-ai", "langfuse", "openinference-agent"]


def whole(folder, scenario):
    batch = taken(*captured(folder, scenario))
    assert not batch.rejected
    return batch, assembled(fragments_in(batch))


def tool_calls(messages):
    results = {m.tool_call_id: m.content for m in messages if m.role == "tool"}
    return [
        {
            "id": call.id,
            "name": call.function.name,
            "arguments": json.loads(call.function.arguments),
            "result": json.loads(results[call.id]),
        }
        for message in messages
        for call in message.tool_calls
    ]


@pytest.mark.parametrize(("folder", "expected"), EXPECTED)
def test_a_capture_gives_the_facts_of_its_trace(folder, expected):
    batch, (request, text, *_) = whole(folder, expected["scenario"])
    fragments, conversation, lost = fragments_in(batch), text.conversation, expected["not_in_capture"]
    messages, answer = conversation.messages, conversation.answer_index
    found = {
        "trace_id": request.request_id,
        "session_id": request.session_id or None,
        "user_id": request.user_id or None,
        "request_model": request.attributes.get("request_model"),
        "system_prompt": next((m.content for m in messages if m.role == "system"), None),
        "user_messages": [m.content for m in messages if m.role == "user"],
        "final_output": None if answer is None else messages[answer].content,
        "input_tokens": request.input_tokens,
        "output_tokens": request.output_tokens,
        "error": request.error is not None,
    }
    assert {name: found[name] for name in found if name not in lost} == {
        name: expected[name] for name in found if name not in lost
    }
    assert request.model == (expected["response_model"] or expected["request_model"])
    assert request.model_calls == len(expected["llm_calls"])
    assert request.finish_reason == (expected["llm_calls"][-1].get("finish_reason") or "")
    assert list(request.tools) == [call["name"] for call in expected["tool_calls"]]
    assert not request.failed_tools + request.malformed_tools
    assert request.unreplayable == ("" if not lost else "truncated" if messages else "no_content")
    if not lost:
        sent = expected["llm_calls"][0]["request"]
        assert tool_calls(messages) == expected["tool_calls"]
        assert conversation.history_length == len(sent["messages"])
        assert conversation.parameters["temperature"] == sent["temperature"]
        assert not conversation.side_exchanges
    if expected["error"]:
        assert str(expected["http_status"]) in conversation.error_message
    if expected["stream"] and folder != "otel-v2-log-events":  # which does not time the first chunk
        assert 0 < request.first_token_ms < request.latency_ms
    given = [(each.type, each.value, each.target in request.aliases) for each in feedback_in(batch)]
    assert given == ([("rating", expected["feedback"]["score"], True)] if expected.get("feedback") else [])

    shuffled = random.Random(0).sample(fragments * 2, 2 * len(fragments))
    assert assembled(shuffled)[:2] == (request, text)


@pytest.mark.parametrize(
    "path", sorted(CAPTURES.glob("o*/agent_refund.1.traces.json")), ids=lambda p: p.parent.name
)
def test_json_and_protobuf_give_the_same_fragments(path):
    as_json, as_protobuf = (
        taken(*captured(path.parent.name, "agent_refund", each)) for each in ("json", "pb")
    )
    assert fragments_in(as_json) == fragments_in(as_protobuf) != []


@pytest.mark.parametrize("scenario", ["tools", "stream", "responses"])
@pytest.mark.parametrize("folder", AGENTS)
def test_parallel_tool_calls_become_one_turn(folder, scenario):
    _, (request, text, *_) = whole(folder, scenario)
    conversation = text.conversation
    system, question, calling, delivered, failed, answer = conversation.messages
    assert (system.content, question.content) == ("Answer briefly.", "Where are A-1 and B-2?")
    assert [(call.id, json.loads(call.function.arguments)) for call in calling.tool_calls] == [
        ("call_1", {"order_id": "A-1"}),
        ("call_2", {"order_id": "B-2"}),
    ]
    assert (delivered.tool_call_id, json.loads(delivered.content)) == ("call_1", {"status": "delivered"})
    assert (failed.tool_call_id, failed.content) == ("call_2", "Error: no such order")
    assert answer.content == "A-1 was delivered. I could not find B-2."
    assert (conversation.history_length, conversation.side_exchanges) == (2, ())
    assert conversation.tools[0]["function"]["parameters"]["required"] == ["order_id"]
    assert conversation.parameters["temperature"] == 0.2
    assert (request.app, request.model) == ("shop", "gpt-4o-mini-2024-07-18")
    assert (request.session_id, request.user_id) == ("session-1", "user-1")
    assert (request.input_tokens, request.output_tokens, request.cached_tokens) == (100, 20, 40)
    assert (request.tools, request.failed_tools) == (("get_order", "get_order"), ("get_order",))
    assert (request.model_calls, request.error, request.unreplayable) == (2, None, "")
    assert (request.first_token_ms is not None) == (scenario == "stream")
    assert request.dialect == {"pydantic-ai": "pydantic_ai"}.get(folder, folder.split("-")[0])


@pytest.mark.parametrize("folder", AGENTS)
def test_of_an_image_only_a_type_and_a_hash_are_kept(folder):
    batch, (request, text, *_) = whole(folder, "image")
    (image,) = text.conversation.messages[1].media
    assert image.type.startswith("image")
    if folder != "langfuse":  # which sends a reference to its own store
        assert image.sha256 == hashlib.sha256(b"not really a picture").hexdigest()
    assert "bm90IHJlYWxse" not in str(fragments_in(batch))
    assert (request.unreplayable, text.conversation.user_text) == ("media", "Where are A-1 and B-2?")


@pytest.mark.parametrize("folder", AGENTS)
def test_a_refused_call_is_an_error_without_its_stack_trace(folder):
    batch, (request, text, *_) = whole(folder, "error")
    assert request.error in ("AI_APICallError", "ModelRateLimitError", "RateLimitError", "429")
    assert "Slow down" in text.conversation.error_message
    assert (text.conversation.answer_index, request.unreplayable) == (None, "")
    assert "/app_" not in str(fragments_in(batch))


@pytest.mark.parametrize("folder", ["langfuse", "openinference-agent"])
def test_retrieved_passages_are_kept(folder):
    (retrieval,) = whole(folder, "tools")[1].text.conversation.retrievals
    assert retrieval.query == "Where are A-1 and B-2?"
    assert [(p.id, p.text, p.score) for p in retrieval.passages] == [
        ("faq-1", "Parcels take three days.", 0.9)
    ]
