import select
import socket
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from casemill.cli.engines import read_engine
from casemill.demo import engine as scripted
from casemill.lib.engines.client import EngineClient
from casemill.lib.engines.faults import Fault
from casemill.lib.engines.slots import Slots
from casemill.lib.engines.stream import ReplyStream
from casemill.lib.errors import Forbidden
from casemill.platform.engines import permitted
from casemill.platform.settings.settings import Settings
from casemill.platform.web.auth import Caller
from casemill.release.replay.inferred import inferred_tools
from casemill.release.replay.prompts import chat_request
from casemill_contracts.api.access import Role
from casemill_contracts.engine import AllowedEngine, Engine
from tests.support.replay import asks, refund, wait_for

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
        (scripted.Fault(404), ("infra_failed", "not_found")),
    ],
)
def test_a_refusal_has_its_own_state_and_is_not_repeated(fault, state):
    with scripted.scripted_engine(lambda request: fault) as server, pytest.raises(Fault) as raised:
        complete(server)
    assert ((raised.value.status, raised.value.reason), len(server.requests)) == (state, 1)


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
    assert (raised.value.reason, server.authorizations) == ("redirected", {"Bearer made-up"})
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
            wait_for(lambda number=number: len(slots._waiting) == number)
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
