"""Each provider's bodies, as its API reference gives them."""

import json

import pytest

from casemill.lib.bodies import calls
from casemill.lib.bodies.requests import asked
from casemill.lib.bodies.responses import answered
from casemill.lib.bodies.usage import usage_of

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
LOUD_SCHEMA = {"type": "OBJECT", "properties": {"id": {"type": "STRING"}}}
SYSTEM, USER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}
HELLO = {"role": "assistant", "content": "Hello"}


def constructor(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


def spellings(body):
    return [body, json.dumps(body), repr(body)]


REQUESTS = {
    "openai": {"messages": [SYSTEM, USER], "tools": [{"function": {"name": "get", "parameters": SCHEMA}}]},
    "responses": {
        "model": "m",
        "instructions": "Be brief.",
        "input": "Hi",
        "tools": [{"type": "function", "name": "get", "parameters": SCHEMA}],
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [USER],
        "tools": [{"name": "get", "input_schema": SCHEMA}],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [{"parts": [{"text": "Hi"}]}],
        "tools": [{"functionDeclarations": [{"name": "get", "parameters": LOUD_SCHEMA}]}],
    },
    "gemini-sdk": {
        "model": "m",
        "config": {
            "system_instruction": "Be brief.",
            "tools": [{"function_declarations": [{"name": "get", "parameters": SCHEMA}]}],
        },
        "contents": [{"role": "user", "parts": [{"text": "Hi", "function_call": None, "inline_data": None}]}],
    },
    "bedrock": {
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "messages": [{"role": "user", "content": [{"text": "Hi"}]}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "get", "inputSchema": {"json": SCHEMA}}}]},
    },
    "ollama": {"model": "m", "system": "Be brief.", "prompt": "Hi"},
    "cohere": {"model": "m", "preamble": "Be brief.", "message": "Hi"},
    "batch": {"custom_id": "1", "body": {"messages": [SYSTEM, USER]}},
    "langchain": {
        "messages": [
            [constructor("SystemMessage", content="Be brief."), constructor("HumanMessage", content="Hi")]
        ]
    },
    "langchain-dicts": [
        {"type": "system", "data": {"content": "Be brief."}},
        {"type": "human", "content": "Hi"},
    ],
    "langchain-pairs": {"messages": [["system", "Be brief."], ["user", "Hi"]]},
    "langchain-lines": {"prompts": ["System: Be brief.\nHuman: Hi"]},
    "llamaindex": [SYSTEM, {"role": "user", "blocks": [{"block_type": "text", "text": "Hi"}]}],
    "values": [SYSTEM, {"role": "user", "content": [{"type": "text", "value": "Hi"}]}],
}


@pytest.mark.parametrize("of_a_model", [True, False])
@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_gives_its_messages_and_tools(name, of_a_model):
    for body in spellings(REQUESTS[name]):
        request = asked(body, of_a_model=of_a_model)
        assert [each.to_openai() for each in request.messages] == [SYSTEM, USER]
        assert not any(each.unread for each in request.messages)
        tool = {"type": "function", "function": {"name": "get", "parameters": SCHEMA}}
        assert calls.to_tools(request.tools) == ((tool,) if "'get'" in repr(REQUESTS[name]) else ())


RESPONSES = {
    "openai": {
        "choices": [{"message": HELLO, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 2},
    },
    "completions": {
        "choices": [{"text": "Hello", "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 2},
    },
    "anthropic": {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hello"}],
        "stop_reason": "end_turn",
        "usage": {
            "input_tokens": 4,
            "cache_read_input_tokens": 3,
            "cache_creation_input_tokens": 2,
            "output_tokens": 2,
        },
    },
    "gemini": {
        "candidates": [
            {
                "content": {"parts": [{"text": "Hm", "thought": True}, {"text": "Hello"}]},
                "finishReason": "STOP",
            }
        ],
        "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 1, "thoughtsTokenCount": 1},
    },
    "bedrock": {
        "output": {"message": {"role": "assistant", "content": [{"text": "Hello"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 5, "cacheReadInputTokens": 4, "outputTokens": 2, "totalTokens": 11},
    },
    "titan": {
        "inputTextTokenCount": 9,
        "results": [{"outputText": "Hello", "tokenCount": 2, "completionReason": "FINISH"}],
    },
    "llama": {
        "generation": "Hello",
        "prompt_token_count": 9,
        "generation_token_count": 2,
        "stop_reason": "stop",
    },
    "ollama-chat": {
        "model": "m",
        "message": HELLO,
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 9,
        "eval_count": 2,
    },
    "ollama": {
        "model": "m",
        "response": "Hello",
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 9,
        "eval_count": 2,
    },
    "cohere": {
        "message": {"role": "assistant", "content": [{"type": "text", "text": "Hello"}]},
        "finish_reason": "COMPLETE",
        "usage": {"tokens": {"input_tokens": 9, "output_tokens": 2}},
    },
    "langchain": {
        "generations": [
            [
                {
                    "text": "Hello",
                    "generation_info": {"finish_reason": "stop"},
                    "message": constructor(
                        "AIMessage", content="Hello", usage_metadata={"input_tokens": 9, "output_tokens": 2}
                    ),
                }
            ]
        ]
    },
}
RESPONSES["openai-batch"] = {"status_code": 200, "body": RESPONSES["openai"]}
RESPONSES["anthropic-batch"] = {"result": {"type": "succeeded", "message": RESPONSES["anthropic"]}}


@pytest.mark.parametrize("name", RESPONSES)
def test_a_response_gives_its_answer_and_usage(name):
    for body in spellings(RESPONSES[name]):
        messages, facts, error, _ = answered(body)
        assert ([each.to_openai() for each in messages], error) == ([HELLO], None)
        assert (facts["input_tokens"], facts["output_tokens"], facts["finish_reason"]) == (9, 2, "stop")


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ({"error": {"message": "Slow down", "type": "rate_limit_error", "code": None}}, "rate_limit_error"),
        (
            {"type": "error", "error": {"type": "overloaded_error", "message": "Slow down"}},
            "overloaded_error",
        ),
        (
            [{"error": {"code": 429, "message": "Slow down", "status": "RESOURCE_EXHAUSTED"}}],
            "RESOURCE_EXHAUSTED",
        ),
        ({"message": "Slow down", "__type": "ThrottlingException"}, "ThrottlingException"),
        (
            {"Error": {"Code": "ThrottlingException", "Message": "Slow down"}, "ResponseMetadata": {}},
            "ThrottlingException",
        ),
        (
            {"object": "error", "message": "Slow down", "type": "BadRequestError", "code": 400},
            "BadRequestError",
        ),
        ({"error": "Slow down"}, "error"),
        ({"status_code": 503, "body": {"message": "Slow down"}}, "503"),
        (
            {
                "object": "response",
                "status": "failed",
                "output": [],
                "error": {"code": "server_error", "message": "Slow down"},
            },
            "server_error",
        ),
    ],
)
def test_an_error_body_is_no_answer(body, kind):
    messages, _, error, _ = answered(body)
    assert (messages, "Slow down" in error, calls.error_kind(error)) == ((), True, kind)


@pytest.mark.parametrize(
    "text",
    [
        '{"label": "spam", "error": null}',
        '{"model": "Corolla", "year": 2020}',
        '{"question": "2+2?", "choices": ["3", "4"], "answer": "4"}',
        '{"role": "engineer", "content": "Builds things"}',
        '{"from": "Oslo", "to": "Bergen"}',
        '{"errors": ["No title"], "valid": false}',
        '{"results": [{"text": "a"}]}',
        '{"usage": "daily", "dose": "5 mg"}',
        '{"result": {"total": 3}}',
        '[{"type": "source", "name": "a"}]',
        '[{"text": "a"}, {"text": "b"}]',
        "[1, 2]",
        "[]",
        "{}",
    ],
)
def test_a_models_own_json_is_its_answer(text):
    assert answered(text).messages[0].to_openai() == {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    "text", ['{"order": 7, "note": "late"}', '{"model": "Corolla", "year": 2020}', "[1] Why?"]
)
def test_a_users_own_json_is_their_message(text):
    assert asked(text, of_a_model=False).messages[0].content == text


def events(*chunks):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in chunks)


CALL = {"name": "get", "arguments": '{"id": "7"}'}
STREAMS = {
    "openai": events(
        {"choices": [{"delta": {"content": "Hel"}}]},
        {
            "choices": [
                {
                    "delta": {
                        "content": "lo",
                        "tool_calls": [
                            {"index": 0, "id": "c", "function": {"name": "get", "arguments": '{"id"'}}
                        ],
                    }
                }
            ]
        },
        {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": ': "7"}'}}]}}]},
        {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}},
    )
    + "data: [DONE]",
    "anthropic": [
        {
            "type": "message_start",
            "message": {"content": [], "usage": {"input_tokens": 9, "output_tokens": 1}},
        },
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello"}},
        {
            "type": "content_block_start",
            "index": 1,
            "content_block": {"type": "tool_use", "id": "c", "name": "get", "input": {}},
        },
        {
            "type": "content_block_delta",
            "index": 1,
            "delta": {"type": "input_json_delta", "partial_json": CALL["arguments"]},
        },
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}},
    ],
    "gemini": [
        {"candidates": [{"content": {"parts": [{"text": "Hm", "thought": True}, {"text": "Hel"}]}}]},
        {
            "candidates": [
                {
                    "content": {
                        "parts": [{"text": "lo"}, {"functionCall": {"name": "get", "args": {"id": "7"}}}]
                    }
                }
            ],
            "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2},
        },
    ],
    "bedrock": [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockDelta": {"delta": {"text": "Hello"}, "contentBlockIndex": 0}},
        {
            "contentBlockStart": {
                "start": {"toolUse": {"toolUseId": "c", "name": "get"}},
                "contentBlockIndex": 1,
            }
        },
        {"contentBlockDelta": {"delta": {"toolUse": {"input": CALL["arguments"]}}, "contentBlockIndex": 1}},
        {"metadata": {"usage": {"inputTokens": 9, "outputTokens": 2}}},
    ],
    "ollama": "\n".join(
        map(
            json.dumps,
            [
                {"model": "m", "done": False, "message": {"content": "Hel"}},
                {
                    "model": "m",
                    "done": True,
                    "message": {
                        "content": "lo",
                        "tool_calls": [{"function": {"name": "get", "arguments": {"id": "7"}}}],
                    },
                    "prompt_eval_count": 9,
                    "eval_count": 2,
                },
            ],
        )
    ),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_is_joined(name):
    (reply,), facts, _, _ = answered(STREAMS[name])
    assert (reply.content, [call.function.model_dump() for call in reply.tool_calls]) == ("Hello", [CALL])
    assert (facts["input_tokens"], facts["output_tokens"]) == (9, 2)


def test_an_unknown_stream_and_a_cut_body_are_no_text():
    assert answered(events({"token": "Hel"}, {"token": "lo"})).messages[0].unread == ("body:stream",)
    assert answered(json.dumps(RESPONSES["openai"])[:60]).messages[0].unread == ("body:cut",)
    assert asked(json.dumps(REQUESTS["openai"])[:60], of_a_model=False).messages[0].unread == ("body:cut",)


def test_what_is_not_understood_is_named_and_not_kept():
    body = {"model": "m", "usage": {"input_tokens": 3}, "said": {"words": "Hello"}}
    assert [(m.content, m.unread) for m in answered(body).messages] == [(None, ("body",))]
    assert [
        (m.content, m.unread)
        for m in asked({"model": "m", "stream": True, "turns": []}, of_a_model=False).messages
    ] == [(None, ("body",))]
    parts = [
        {"type": "text", "text": "See"},
        {"type": "hologram", "data": "x"},
        {"type": "Dear Ann, hi"},
        {"a": 1},
    ]
    (message,) = asked([{"role": "user", "content": parts}]).messages
    assert (message.content, message.unread) == ("See", ("part:hologram", "part"))
    assert asked([{"role": "user", "utterance": "Hi"}]).messages[0].unread == ("message",)


@pytest.mark.parametrize(
    "usage",
    [
        {
            "prompt_tokens": 1000,
            "completion_tokens": 210,
            "prompt_tokens_details": {"cached_tokens": 900},
            "completion_tokens_details": {"reasoning_tokens": 200},
        },
        {"prompt_tokens": 1000, "completion_tokens": 210, "cache_read_input_tokens": 900},
        {
            "prompt_tokens": 1000,
            "completion_tokens": 10,
            "total_tokens": 1210,
            "prompt_cache_hit_tokens": 900,
            "prompt_cache_miss_tokens": 100,
            "reasoning_tokens": 200,
        },
        {
            "input_tokens": 60,
            "cache_creation_input_tokens": 40,
            "cache_read_input_tokens": 900,
            "output_tokens": 210,
        },
        {"input_tokens": 1000, "cache_read_tokens": 900, "output_tokens": 210},
        {"input_tokens": 100, "cache_read_tokens": 900, "output_tokens": 210},
        {"input_tokens": 1000, "output_tokens": 210, "input_token_details": {"cache_read": 900}},
        {"input": 100, "output": 10, "input_cache_read": 900, "output_reasoning": 200},
        {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 900,
            "candidatesTokenCount": 10,
            "thoughtsTokenCount": 200,
        },
    ],
)
def test_usage_has_one_meaning(usage):
    found = usage_of(usage)
    assert (found["input_tokens"], found["cached_tokens"], found["output_tokens"]) == (1000, 900, 210)


def test_each_providers_response_schema_and_effort_are_kept():
    named = {"type": "json_schema", "json_schema": {"name": "response", "schema": SCHEMA}}
    for body in (
        {"text": {"format": {"type": "json_schema", "schema": SCHEMA}}},
        {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
        {"generationConfig": {"responseMimeType": "application/json", "responseSchema": LOUD_SCHEMA}},
    ):
        assert calls.to_parameters(body) == {"response_format": named}
    assert calls.to_parameters({"reasoning": {"effort": "low"}}) == {"reasoning_effort": "low"}
