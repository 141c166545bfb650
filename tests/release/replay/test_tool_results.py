"""Which result a call gets that production did not make."""

import json

import pytest

from casemill.lib.graders.verdict import grade
from casemill.lib.key import Key
from casemill.privacy.known_values import KnownValues
from casemill.privacy.placeholders import placeholder
from casemill.release.replay import modes
from casemill.release.replay.inferred import with_stubbed_tools
from casemill.release.replay.results import attempted_writes
from casemill.release.replay.tables.manifest import RunCase
from casemill.release.replay.tool_results import ToolResults, why_diverged
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Output
from casemill_contracts.stubs import SessionRead, Stub
from tests.support.replay import asks, calls, refund, returns, says

LOOK, PAY, DONE = calls("get_order", order=7), calls("refund", order=7), says("Refunded.")
HASTY = Conversation(messages=[asks("Refund order 7"), PAY, returns("done"), DONE])
ORDER = {"required": [{"type": "tool_order", "names": ["get_order", "refund"]}]}
FOUND = {"name": "get_order", "result": "delivered"}


def play(*replies, stubs=(), shared=(), session=(), recording=HASTY, checks=ORDER):
    script, expectation = iter(replies), Expectation(**checks)
    own, common = ([Stub(**each) for each in given] for given in (stubs, shared))
    reads = [SessionRead(call=c.tool_calls[0].function, result=text, request_id="r2") for c, text in session]

    def ask(*request):
        return next(script)

    tools = ToolResults(recording, expectation, own, common, reads)
    output = modes.by_trajectory(recording, expectation, ask, lambda agent: ask, tools)
    return output, grade(output, expectation, recording)[:2]


def given(output):
    sources = {each.at: each.source for each in output.supplied}
    return [(m.content, sources.get(at)) for at, m in enumerate(output.messages) if m.role != "assistant"]


def test_a_read_is_answered_by_the_recording_then_a_stub_a_shared_stub_and_the_session():
    everywhere = {"stubs": [FOUND], "shared": [FOUND | {"result": "lost"}], "session": [(LOOK, "packed")]}
    for expected in (("delivered", "stub"), ("lost", "shared_stub"), ("packed", "session")):
        output, outcome = play(LOOK, PAY, DONE, **everywhere)
        assert (given(output), outcome) == ([expected, ("done", None)], ("passed", ""))
        del everywhere[next(iter(everywhere))]
    assert play(LOOK, session=[(calls("get_order", order=8), "packed")])[1] == ("failed", "diverged")
    recorded = Conversation(messages=[asks("Hi"), LOOK, returns("recorded"), DONE])
    assert given(play(LOOK, DONE, stubs=[FOUND], recording=recorded)[0]) == [("recorded", None)]


def test_the_stub_that_names_the_most_arguments_answers_and_equals_take_turns():
    seven = {"name": "get_order", "arguments": {"order": "7"}}
    stubs = [FOUND, seven | {"error": "Busy"}, seven | {"result": {"paid": True}}]
    output, _ = play(LOOK, calls("get_order", order=8), LOOK, LOOK, DONE, stubs=stubs)
    assert [text for text, _ in given(output)] == ['{"error": "Busy"}', "delivered", *['{"paid": true}'] * 2]


def test_a_stub_that_goes_first_fails_a_recorded_call_once():
    stubs = [FOUND, {"name": "refund", "error": "Timed out", "first": True}]
    output, outcome = play(LOOK, PAY, PAY, DONE, stubs=stubs)
    assert given(output)[1:] == [('{"error": "Timed out"}', "stub"), ("done", None)]
    assert outcome == ("passed", "")


@pytest.mark.parametrize(
    "strays",
    [[calls("refund", order=8)], [PAY, PAY], [PAY, calls("close_account")]],
    ids=["other", "twice", "new"],
)
def test_a_stub_excuses_no_write_that_the_case_does_not_ask_for(strays):
    stubs = [FOUND, {"name": "refund", "result": "ok"}, {"name": "close_account", "result": "ok"}]
    output, outcome = play(LOOK, *strays, DONE, stubs=stubs)
    assert (output.divergence, outcome) == (strays[-1].tool_calls[0].function, ("failed", "diverged"))


def test_a_stub_answers_a_required_write_so_that_what_follows_is_exercised():
    stubs, tell = [{"name": "notify", "result": "sent"}], calls("notify")
    checks = {
        "required": [{"type": "tool_call", "name": "notify"}],
        "forbidden": [{"type": "tool_call", "name": "refund"}],
    }
    assert play(tell, checks=checks)[1] == ("evaluator_failed", "unexercised")
    assert play(tell, DONE, stubs=stubs, checks=checks)[1] == ("passed", "")
    assert play(tell, PAY, DONE, stubs=stubs, checks=checks)[1] == ("failed", "tool_call")
    named_like_a_write = [FOUND, {"name": "order_history", "result": [], "read": True}]
    assert play(calls("order_history"), LOOK, PAY, DONE, stubs=named_like_a_write)[1] == ("passed", "")


def test_a_required_write_is_not_wanted_twice_unless_it_failed():
    checks = {"required": [{"type": "tool_call", "name": "refund"}]}
    assert play(PAY, PAY, checks=checks)[1] == ("failed", "diverged")
    gave_up = Conversation(messages=[asks("Refund order 7"), PAY, returns("Error: busy"), says("I cannot.")])
    output, outcome = play(
        PAY, PAY, DONE, stubs=[{"name": "refund", "result": "ok"}], recording=gave_up, checks=checks
    )
    assert (given(output), outcome) == ([("Error: busy", None), ("ok", "stub")], ("passed", ""))


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([PAY, PAY], "had done that already"),
        ([calls("refund", order=8)], "production did not make"),
        ([calls("notify")], "If the call is right, add a stub"),
    ],
)
def test_a_write_without_a_result_says_what_it_lacks(replies, words):
    checks = {"required": [{"type": "tool_count", "name": "notify", "min": 1}]}
    assert words in why_diverged(play(*replies, checks=checks)[0], HASTY, Expectation(**checks), ())


def test_a_tool_that_only_a_stub_has_is_offered_to_every_agent():
    own = {"type": "function", "function": {"name": "refund"}}
    chat = Conversation(messages=HASTY.messages, setups=[{"at": 3, "agent": "billing", "tools": [own]}])
    case = RunCase.model_construct(conversation=chat, stubs=(Stub(**FOUND),), expectation=Expectation())
    offered = [[tool["function"]["name"] for tool in with_stubbed_tools(case).tools_at(at)] for at in (1, 3)]
    assert offered == [["get_order"], ["refund", "get_order"]]


def test_on_a_longer_path_the_user_speaks_after_each_answer_and_says_no_more_than_then():
    stock = [calls("get_stock", item=number) for number in range(14)]
    stubs = [{"name": "get_stock", "arguments": {"item": number}, "result": "3"} for number in range(14)]
    output, _ = play(*stock, says("Refund?"), stock[0], says("Sure?"), stubs=stubs, recording=refund())
    assert [m.content for m in output.messages if m.content and m.role != "tool"] == [
        "Refund?",
        "Yes.",
        "Sure?",
    ]


def test_only_the_cases_own_stub_goes_on_beyond_the_recordings_last_call():
    ends = {"recording": Conversation(messages=[asks("Hi"), LOOK])}
    assert given(play(LOOK, shared=[FOUND], session=[(LOOK, "packed")], **ends)[0]) == []
    assert play(LOOK, says("It came."), stubs=[FOUND], **ends)[0].answer == "It came."


def test_a_stub_gets_the_placeholders_of_its_conversation_and_matches_under_any_type():
    key = Key(b"k" * 32)
    will, phone = placeholder(key, "PERSON", "Will"), placeholder(key, "PHONE_NUMBER", "415 555 0134")
    chat = Conversation(messages=[asks(f"I am {will}, on {phone}")])
    result = {"will": 4155550134, "note": "Will says that he will call 4155550134 soon"}
    stub = KnownValues(key, chat).removed_from(Stub(name="find", arguments={"who": "will"}, result=result))
    assert json.loads(stub.text) == {"will": phone, "note": f"{will} says that he will call {phone} soon"}
    call = calls("find", who=will.replace("PERSON", "USERNAME"))
    assert play(call, DONE, stubs=[dict(stub)], recording=chat)[0].supplied


@pytest.mark.parametrize("fields", [{}, {"result": "a", "error": "b"}, {"result": "a", "args": {}}])
def test_a_stub_needs_one_outcome_and_known_keys(fields):
    with pytest.raises(ValueError, match=r"result or an error|Extra inputs"):
        Stub(name="get_order", **fields)


def test_a_transfer_to_another_agent_is_no_attempted_write():
    recording = Conversation(messages=HASTY.messages, setups=[{"at": 3, "agent": "Billing Agent"}])
    output = Output(messages=[calls("transfer_to_billing_agent"), calls("transfer_to_savings"), LOOK, PAY])
    assert attempted_writes(output, recording) == 2
