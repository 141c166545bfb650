import select
import socket
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from pydantic import ValidationError
from pydantic_core import to_json

from casemill.demo import engine as scripted
from casemill.lib.engines.client import EngineClient
from casemill.lib.engines.faults import Fault
from casemill.lib.engines.refusals import fault_of
from casemill.lib.engines.slots import Slots
from casemill.lib.engines.stream import ReplyStream
from casemill.lib.errors import Forbidden
from casemill.platform.engines import permitted
from casemill.platform.settings.settings import Settings
from casemill.platform.web.auth import Caller
from casemill.release.replay.inferred import inferred_tools, with_schemas
from casemill.release.replay.prompts import chat_request
from casemill.replaying.engine_file import read_engine
from casemill_contracts.api.access import Role
from casemill_contracts.chat import Conversation
from casemill_contracts.engine import AllowedEngine, Engine
from tests.support import otlp
from tests.support.replay import asks, refund, says
from tests.support.tools import wait_until

ENGINE = Engine(base_url="http://127.0.0.1:1", model="m")


def complete(server, parameters=None, runaway=None, **keys):
    engine = Engine(base_url=server.base_url, model="m", **keys)
    with closing(EngineClient(engine, Slots(), bulk=False, halt=threading.Event())) as client:
        return client.complete(chat_request(engine, [asks("Hi")], (), parameters or {}, 0)[0], runaway)


def test_a_stream_is_put_together_and_timed():
    reply = scripted.Reply("你好\u2028there", [("a", {"x": 1}), ("b", {})])
    with scripted.scripted_engine(lambda request: reply) as server:
        completion = complete(server)
        assert complete(server, runaway=2).truncated
    assert completion.reply.content == reply.content
    assert [(c.function.name, c.function.arguments) for c in completion.reply.tool_calls] == [
        ("a", '{"x": 1}'),
        ("b", "{}"),
    ]
    assert 0 < completion.first_token_ms <= completion.latency_ms


def test_a_stream_that_breaks_off_is_no_answer():
    with pytest.raises(Fault, match="bad_reply"):
        ReplyStream(time.monotonic(), 60, None).read(
            [b'data: {"choices":[{"delta":{"content":"Ye"}}]}\n'], streamed=True
        )


@pytest.mark.parametrize(
    ("fault", "state"),
    [
        (scripted.Fault(400, "request exceeds the available context size"), ("invalid", "context_too_long")),
        (scripted.Fault(422), ("invalid", "rejected")),
        (scripted.Fault(422, "Bad input: Insufficient balance? Invalid API key?"), ("invalid", "rejected")),
        (scripted.Fault(404), ("infra_failed", "not_found")),
        (scripted.Fault(400, "No such model", code="model_not_found"), ("infra_failed", "not_found")),
        (scripted.Fault(400, "API key not valid."), ("infra_failed", "unauthorized")),
        (scripted.Fault(429, "Check your plan", code="insufficient_quota"), ("infra_failed", "no_quota")),
        (scripted.Fault(402, "Insufficient Balance"), ("infra_failed", "no_quota")),
        (scripted.Fault(429, "Request too large on tokens per min"), ("invalid", "context_too_long")),
        (scripted.Fault(400, "Failed", code="tool_use_failed"), ("model_failed", "malformed_tool_call")),
        (
            scripted.Fault(400, "Longer than the context length", in_stream=True),
            ("invalid", "context_too_long"),
        ),
        (scripted.Fault(400, "Bad grammar", in_stream=True), ("invalid", "rejected")),
        (scripted.Fault(429, code="insufficient_quota", in_stream=True), ("infra_failed", "no_quota")),
    ],
)
def test_a_refusal_has_its_own_state_and_is_not_repeated(fault, state):
    with scripted.scripted_engine(lambda request: fault) as server, pytest.raises(Fault) as raised:
        complete(server)
    assert ((raised.value.status, raised.value.reason), len(server.requests)) == (state, 1)


def streamed(*chunks):
    lines = [each if isinstance(each, bytes) else b"data: %b\n\n" % to_json(each) for each in chunks]
    return ReplyStream(time.monotonic(), 60, None).read(lines, streamed=True)


def delta(**fields):
    return {"choices": [{"delta": fields, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"object": "error", "message": "Longer than the context length", "code": 400}, "context_too_long"),
        ({"error": {"type": "rate_limit_error"}}, "rate_limited"),
        ({"error": "It broke"}, "engine_error"),
        (b'error: {"code": 400, "message": "No"}', "rejected"),
    ],
)
def test_an_error_in_any_form_spoils_a_stream_that_had_begun(event, reason):
    with pytest.raises(Fault, match=reason):
        streamed(delta(content="Ye"), event)


def test_thinking_is_paid_for_and_kept_apart_from_the_answer():
    blocks = [{"type": "reasoning.text", "index": 0, "text": text} for text in ("Let me ", "see")]
    completion = streamed(
        delta(content=[{"type": "thinking", "thinking": [{"text": "Hm"}]}], reasoning_details=blocks[:1]),
        delta(content=[{"type": "text", "text": "Yes"}], reasoning_details=[blocks[1] | {"signature": "s"}]),
        {"usage": {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 311}},
    )
    assert (completion.reply.content, completion.output_tokens) == ("Yes", 301)
    completion.thinking.put_back(message := {})
    assert message == {"reasoning_details": (blocks[0] | {"text": "Let me see", "signature": "s"},)}
    assert "Let me" not in completion.model_dump_json()


@pytest.mark.parametrize(
    ("said", "headers", "seconds"),
    [
        (b"", {"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        (b'You exceeded your current quota. {"retryDelay": "37s"}', {}, 37),
        (b"Please try again in 1m2.5s.", {}, 62.5),
        (b"Please try again in 20ms.", {"retry-after": "soon"}, 0.02),
        (b"", {"retry-after": "86400"}, 3600),
    ],
)
def test_the_wait_is_read_wherever_a_provider_puts_it(said, headers, seconds):
    assert fault_of(429, said, headers).pause == seconds


def test_azure_gets_its_version_and_its_own_header_or_else_a_bearer_token(monkeypatch):
    monkeypatch.setenv("KEY", "made-up")
    target = "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    replies = iter(["Hello", scripted.Fault(401), "Hello"])
    with scripted.scripted_engine(lambda request: next(replies)) as server:
        server.base_url = server.base_url.removesuffix("/v1") + target
        complete(server, api_key_env="KEY")
        assert (server.targets, server.keys) == ({target}, {("api-key", "made-up")})
        complete(server, api_key_env="KEY")
        assert ("Authorization", "Bearer made-up") in server.keys


@pytest.mark.parametrize(
    ("name", "refused", "other"),
    [
        ("tool_choice", "required", "auto"),
        ("tool_choice", "required", "required"),
        ("temperature", 0, 1),
        ("stop", ["a"], ["b"]),
    ],
)
def test_what_was_refused_in_one_case_is_still_sent_in_the_others(name, refused, other):
    def script(request):
        is_it = name in request and request["messages"][0]["content"] == "first"
        return scripted.Fault(400, f"This {name} is not supported") if is_it else "Hello"

    with scripted.scripted_engine(script) as server:
        engine = Engine(base_url=server.base_url, model="m")
        with closing(EngineClient(engine, Slots(), bulk=False, halt=threading.Event())) as client:
            bodies = (
                chat_request(engine, [asks(text)], [{"name": "look"}], {name: value}, 0)[0]
                for text, value in (("first", refused), ("second", other))
            )
            assert [client.complete(body, None).changed for body in bodies] == [(f"parameter {name}",), ()]
    assert server.requests[-1][name] == other


@pytest.mark.parametrize(
    ("recorded", "sent"),
    [
        ({"type": "tool", "name": "look"}, {"type": "function", "function": {"name": "look"}}),
        ({"type": "function", "name": "look"}, {"type": "function", "function": {"name": "look"}}),
        ({"type": "any"}, "required"),
        ({"type": "web_search"}, None),
    ],
)
def test_a_tool_choice_of_another_api_is_translated(recorded, sent):
    body, _ = chat_request(ENGINE, [asks("Hi")], [{"name": "look"}], {"tool_choice": recorded}, 0)
    assert body.get("tool_choice") == sent


def test_json_mode_gets_the_recorded_answers_shape_unless_the_prompt_asked_for_json():
    def sent(question, answer):
        parameters = {"response_format": {"type": "json_object"}}
        chat = with_schemas(Conversation(messages=[asks(question), says(answer)], parameters=parameters))
        return chat.parameters["response_format"]

    schema = sent("Rate it", '{"stars": 4, "why": null}')["json_schema"]["schema"]
    assert schema == {
        "type": "object",
        "properties": {"stars": {"type": "number"}, "why": {}},
        "required": ["stars"],
    }
    assert sent("Rate it in JSON", '{"stars": 4}') == sent("Rate it", "Four") == {"type": "json_object"}
    with scripted.scripted_engine(lambda request: "{}") as server:
        assert complete(server, {"response_format": {"type": "json_object"}}).changed
    assert [each["messages"][0]["content"] for each in server.requests] == ["Hi\n\nAnswer in JSON."]


def test_the_conventions_reasoning_level_is_sent_and_a_history_at_the_provider_is_not_replayed():
    def recorded(**request):
        attributes = otlp.chat(**{f"gen_ai__request__{name}": value for name, value in request.items()})
        return otlp.assembled(otlp.fragments_in(otlp.taken(otlp.export(otlp.span(1, attributes)))))

    parameters = recorded(reasoning__level="HIGH").text.conversation.parameters
    assert chat_request(ENGINE, [asks("Hi")], (), parameters, 0)[0]["reasoning_effort"] == "high"
    assert recorded(previous_response__id="resp_1").request.unreplayable == "remote_history"


def test_a_silent_engine_is_a_timeout():
    done = threading.Event()
    with scripted.scripted_engine(lambda request: done.wait() and "late") as server:
        with pytest.raises(Fault, match="timeout"):
            complete(server, timeout_seconds=0.05)
        done.set()


def test_refused_parameters_are_dropped_unless_the_file_asks_for_them():
    def strict(request):
        unknown = [key for key in ("seed", "stream_options", "max_tokens") if key in request]
        return scripted.Fault(400, f"Unknown parameter: {unknown[0]}") if unknown else "Hello"

    with scripted.scripted_engine(strict) as server:
        assert complete(server, {"max_tokens": 9}).changed == tuple(
            f"parameter {name}" for name in ("max_tokens", "seed", "stream_options")
        )
        assert server.requests[-1]["max_completion_tokens"] == 9
        engine = Engine(base_url=server.base_url, model="m", parameters={"seed": 1})
        with pytest.raises(Fault, match="rejected"):
            EngineClient(engine, Slots(), bulk=False, halt=threading.Event()).complete(
                {"messages": [], "seed": 1}, None
            )


def test_retry_after_is_honoured():
    times = []

    def limited(request):
        times.append(time.monotonic())
        return scripted.Fault(429, headers={"Retry-After": "1"}) if len(times) == 1 else "Hello"

    with scripted.scripted_engine(limited) as server:
        complete(server)
    assert times[1] - times[0] >= 1


def test_neither_a_redirect_nor_a_proxy_gets_a_hit_or_the_key(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        elsewhere = f"http://127.0.0.1:{listener.getsockname()[1]}"
        for name, value in {
            "http_proxy": elsewhere,
            "no_proxy": "",
            "NO_PROXY": "",
            "KEY": "made-up",
        }.items():
            monkeypatch.setenv(name, value)
        redirect = scripted.Fault(307, "for made-up", {"Location": elsewhere})
        with scripted.scripted_engine(lambda request: redirect) as server, pytest.raises(Fault) as raised:
            complete(server, api_key_env="KEY", timeout_seconds=20)
        assert not select.select([listener], [], [], 0)[0]
    assert (raised.value.reason, server.keys) == ("redirected", {("Authorization", "Bearer made-up")})
    assert "made-up" not in raised.value.detail


def test_hosted_tools_are_removed_and_call_ids_made_unique():
    hosted = [{"type": "web_search"}, {"type": "mcp", "name": "files"}]
    parameters = {"web_search_options": {}, "tool_choice": "auto", "temperature": 0}
    body, removed = chat_request(ENGINE, refund().messages, hosted, parameters, 0)
    assert (set(body), removed) == ({"model", "messages", "seed", "temperature"}, {"hosted tools"})
    made = [call["id"] for message in body["messages"] for call in message.get("tool_calls", ())]
    assert len(set(made)) == 2
    assert made == [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]


def test_inferred_tools_have_shapes_and_no_values():
    tools = inferred_tools(refund().messages)
    assert tools[1]["function"]["parameters"]["properties"] == {
        "order": {"type": "number"},
        "reason": {"type": "string"},
    }


def test_a_gate_run_goes_before_waiting_bulk_calls():
    slots, halt, order = Slots(), threading.Event(), []
    one = ENGINE.model_copy(update={"concurrency": 1})

    def call(bulk):
        with slots.hold(one, bulk, halt):
            order.append(bulk)

    threads = [threading.Thread(target=call, args=(bulk,)) for bulk in (True, True, False)]
    with slots.hold(one, True, halt):
        for number, thread in enumerate(threads, 1):
            thread.start()
            wait_until(lambda number=number: len(slots._waiting) == number)
    for thread in threads:
        thread.join()
    assert order == [False, True, True]


@pytest.mark.parametrize(
    "keys",
    [
        {"base_url": "http://127.0.0.1:2/v1"},
        {"api_key_env": "OTHER_KEY"},
        {"agent": {"command": ["true"], "directory": "/usr"}},
    ],
)
def test_only_an_admin_chooses_addresses_keys_and_commands(keys):
    configured = [AllowedEngine(base_url="http://127.0.0.1:1/v1/", api_key_env="KEY", concurrency=8)]
    plain = {"base_url": "http://127.0.0.1:1", "model": "m"}
    context = SimpleNamespace(settings=Settings(replay={"engines": configured}))
    admin, releaser = Caller("a", Role.ADMIN, context), Caller("r", Role.RELEASE, context)
    allowed = permitted(releaser, Engine(**plain, concurrency=99))
    assert (allowed.api_key_env, allowed.concurrency) == ("KEY", 8)
    assert permitted(admin, Engine(**plain | keys)).api_key_env != "KEY"
    with pytest.raises(Forbidden):
        permitted(releaser, Engine(**plain | keys))


@pytest.mark.parametrize(
    "keys",
    [
        {"api_key": "x"},
        {"base_url": "http://u:p@127.0.0.1"},
        {"base_url": "http://127.0.0.1/v1?api-version=1&key=x"},
        {"agents": {"billing": {}}},
        {"agents": {"billing": {"prompt": "Be kind."}}},
        {"agents": {"billing": {"model": "m"}}, "agent": {"command": ["true"], "directory": "/usr"}},
        {"parameters": {"web_search_options": {}}},
        {"modle": "m"},
    ],
)
def test_an_engine_file_with_a_secret_a_hosted_tool_or_a_typo_is_refused(keys):
    with pytest.raises(ValidationError):
        Engine(**{"base_url": "http://127.0.0.1:1", "model": "m"} | keys)


def test_an_engine_file_is_read_as_it_was_meant(tmp_path):
    file = tmp_path / "engine.yaml"
    text = (
        "base_url: http://127.0.0.1:1/v1/chat/completions\r\nmodel: 2024-05-13\r\nparameters: {top_p: 1e-2}"
    )
    file.write_text(text, "utf-16")
    wanted = {"base_url": "http://127.0.0.1:1/v1", "model": "2024-05-13", "parameters": {"top_p": 0.01}}
    assert read_engine(file).model_dump(mode="json", exclude_unset=True) == wanted
