import json
import select
import socket
from contextlib import suppress
from types import SimpleNamespace

import pytest

from casemill.lib.engines.faults import Fault
from casemill.lib.graders.agreement import default_expectation
from casemill.lib.graders.verdict import grade
from casemill.platform.settings.settings import Settings
from casemill.release.replay import modes
from casemill.release.replay.agent import agent_turn
from casemill.release.replay.dialogue import Dialogue, EndOfRecording
from casemill.release.replay.prompts import chat_request
from casemill.release.replay.sandbox import sandbox_problem
from casemill.release.replay.tool_results import ToolResults
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation
from casemill_contracts.engine import Engine
from casemill_contracts.stubs import Stub
from tests.support.replay import asks, calls, refund, returns, says
from tests.support.tools import program

PRELUDE = """
import json, os, socket, sys, urllib.request
def post(url, body):
    return urllib.request.urlopen(url, json.dumps(body).encode()).read().decode()
def tool(name, **arguments):
    return post(os.environ["CASEMILL_TOOLS_URL"] + "/" + name, arguments)
def works(action):
    try:
        action()
    except (OSError, MemoryError):
        return False
    return True
"""
ONE_TURN = Conversation(messages=refund().messages[:5])


def driven(recording, *replies):
    script = iter(replies)

    def ask(*request):
        return next(script)

    return modes.by_trajectory(recording, default_expectation(recording), ask, lambda agent: ask)


def test_step_mode_asks_each_call_with_the_recorded_history():
    prompts = []

    def ask(messages, tools, parameters):
        prompts.append(messages)
        return says("Something else")

    assert len(modes.by_step(refund(), ask, lambda agent: ask).replies) == 4
    assert prompts == [refund().messages[:length] for length in (2, 4, 6, 8)]


def test_a_trajectory_gets_recorded_results_and_user_turns():
    write = calls("refund_order", order=1042, reason="Other words")
    output = driven(refund(), calls("get_order", order=1042), says("Refund?"), write, says("Done."))
    assert [m.content for m in output.messages if m.role != "assistant"] == [
        '{"total": 59.9}',
        "Yes.",
        "done",
    ]
    assert output.divergence is None


def test_a_call_without_a_recording_diverges_and_gets_no_result():
    recording = Conversation(
        messages=[asks("Hi"), calls("search", query="red"), returns("A hat"), says("A hat.")]
    )
    output = driven(recording, calls("search", query="blue"))
    assert (output.divergence.name, len(output.messages)) == ("search", 1)


def test_a_recording_that_ends_at_a_call_ends_the_trajectory_there():
    handoff = calls("transfer_to_human_agents", summary="Wants a refund")
    for ending in ([handoff], [handoff, returns("Transfer successful")]):
        assert driven(Conversation(messages=[asks("Hi"), *ending]), handoff).divergence is None


def test_an_engine_that_loops_is_stopped():
    with pytest.raises(Fault, match="too_many_calls"):
        driven(refund(), *[calls("get_order", order=1042)] * 99)


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", replay={"bubblewrap": str(program("bwrap", "bubblewrap"))})


@pytest.fixture
def play(settings, tmp_path):
    def run(code, ask=None, stubs=(), hung_up=False, **keys):
        (tmp_path / "agent.py").write_text(PRELUDE + code)
        agent = {"command": ["python3", "agent.py"], "directory": str(tmp_path), "memory_mb": 200}
        engine = Engine(base_url="http://127.0.0.1:1", model="m", agent=agent, **keys)
        tools = ToolResults(ONE_TURN, Expectation(), [Stub(**each) for each in stubs])
        unredacted = SimpleNamespace(message=lambda each, deep: (each, ()), retrieval=lambda each: each)
        dialogue = Dialogue(ONE_TURN, unredacted, tools)
        with suppress(EndOfRecording):
            agent_turn(engine, settings, ask, lambda: hung_up, dialogue)
        return dialogue.output()

    return run


def test_an_agent_reaches_the_engine_and_the_recorded_tools_but_passes_on_no_address(play):
    sent = []

    def ask(messages, tools, parameters):
        sent.append(
            chat_request(Engine(base_url="http://127.0.0.1:1", model="m"), messages, tools, parameters, 0)
        )
        return says(f"Seen {messages[-1].content}")

    code = """
order = int(json.load(sys.stdin)["messages"][-1]["content"].split()[1])
image = {"type": "image_url", "image_url": {"url": "http://127.0.0.1:1/a.png"}}
message = {"role": "user", "content": [{"type": "text", "text": tool("get_order", order=order)}, image]}
body = {"messages": [message], "tools": [{"type": "web_search"}], "web_search_options": {}}
print(json.loads(post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))["choices"][0]["message"]["content"])
"""
    assert play(code, ask).answer == 'Seen {"total": 59.9}'
    [(body, removed)] = sent
    assert (set(body), removed) == ({"model", "messages", "seed"}, {"media", "hosted tools"})
    assert "a.png" not in json.dumps(body)
    assert play("tool('refund_order', order=1)").divergence.name == "refund_order"


def test_an_agent_is_answered_by_stubs_and_meets_their_errors_as_failed_requests(play):
    stubs = [{"name": "get_stock", "error": "Busy"}, {"name": "get_stock", "result": "3 left"}]
    output = play("print(works(lambda: tool('get_stock')), tool('get_stock'))", stubs=stubs)
    assert output.answer == "False 3 left"
    assert [(output.messages[each.at].content, each.error) for each in output.supplied] == [
        ('{"error": "Busy"}', True),
        ("3 left", False),
    ]


def test_an_agent_that_is_stopped_at_a_required_call_has_not_passed_what_is_forbidden(play):
    look_up, refund = ({"type": "tool_call", "name": name} for name in ("get_order", "refund_order"))
    output = play("tool('get_order', order=1); tool('refund_order', order=1)")
    assert (
        grade(output, Expectation(required=[look_up], forbidden=[refund]), ONE_TURN).reason == "unexercised"
    )


def test_an_agent_has_no_network_secrets_or_writable_files_and_little_memory(play, tmp_path, monkeypatch):
    monkeypatch.setenv("OUR_SECRET", "made-up")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/redaction.key").write_text("made-up")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"""
print(json.dumps({{
    "network": works(lambda: socket.create_connection({listener.getsockname()}, 5)),
    "variable": "OUR_SECRET" in os.environ,
    "key": works(lambda: open("data/redaction.key").read()),
    "our files": works(lambda: open({__file__!r}).read()),
    "writing": works(lambda: open("new.txt", "w")) or works(lambda: open("/new.txt", "w")),
    "memory": works(lambda: bytearray(300 * 2**20)),
    "scratch": works(lambda: open("/tmp/scratch.txt", "w")),
}}))
"""
        could = json.loads(play(code).answer)
        assert not select.select([listener], [], [], 0)[0]
    assert [name for name, did in could.items() if did] == ["scratch"]


def test_an_agent_that_hangs_or_crashes_has_a_state_of_its_own(play):
    with pytest.raises(Fault, match="timeout"):
        play("import time; time.sleep(600)", timeout_seconds=0.3)
    with pytest.raises(Fault, match="run_ended"):
        play("import time; time.sleep(600)", hung_up=True)
    with pytest.raises(Fault, match="agent_crashed") as raised:
        play("import missing_module")
    assert "missing_module" in raised.value.detail


def test_without_a_working_bubblewrap_nothing_runs(settings):
    assert sandbox_problem(settings) is None
    assert "not found" in sandbox_problem(Settings(replay={"bubblewrap": "no-such-program"}))
    assert sandbox_problem(Settings(replay={"bubblewrap": "false"})) is not None
