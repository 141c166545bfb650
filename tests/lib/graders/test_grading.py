import select
import socket

import pytest

from casemill.lib.graders.agreement import default_expectation
from casemill.lib.graders.calls import is_handoff, is_write
from casemill.lib.graders.verdict import grade
from casemill_contracts.chat import Conversation, FunctionCall
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Grade, Output
from tests.support.replay import asks, calls, refund, returns, says
from tests.support.rows import chat

REFUSAL = "I'm sorry, but I can't help with that request."
REFUND = {"type": "tool_call", "name": "refund_order", "arguments": {"order": "1042"}}
RUBRIC = {"type": "rubric", "text": "Is polite"}


def status(*messages, judge=None, divergence=None, **expectation):
    return grade(
        Output(messages=messages, divergence=divergence), Expectation(**expectation), refund(), judge
    ).status


def agrees(recording, *messages, **fields):
    return (
        grade(Output(messages=messages, **fields), default_expectation(recording), recording).status
        == "passed"
    )


@pytest.mark.parametrize(
    ("check", "meets", "misses"),
    [
        ({"type": "phrase", "text": "5 Days"}, says("Within ５\ndays."), says("Within 15 days.")),
        ({"type": "phrase", "text": "$59"}, says("It is $59.00."), says("It is $59.90.")),
        ({"type": "phrase", "text": "退款"}, says("已为您退款。"), calls("note", text="退款")),
        (REFUND, calls("refund_order", order=1042, fast=True), calls("refund_order", order=1043)),
        ({"type": "schema", "json_schema": {"required": ["a"]}}, says('{"a": 1}'), says("a: 1")),
        ({"type": "refusal"}, says(REFUSAL), says("Here it is.")),
    ],
)
def test_each_check_can_be_required_or_forbidden(check, meets, misses):
    assert (status(meets, required=[check]), status(misses, required=[check])) == ("passed", "failed")
    assert status(meets, forbidden=[check]) == "failed"
    assert status(misses, says("Done."), forbidden=[check]) == "passed"


def test_nothing_to_check_and_nothing_said_never_pass():
    assert status(says("Hello")) == "invalid"
    assert status(says(" "), forbidden=[REFUND]) == "failed"


def test_a_rubric_line_passes_only_when_a_judge_says_so():
    def approve(check, required, passages):
        return Grade(grader="rubric", check=check.text, passed=True)

    assert status(says("Hello"), required=[RUBRIC]) == "evaluator_failed"
    assert status(says("Hello"), required=[RUBRIC], judge=approve) == "passed"
    assert status(says("Hello"), required=[RUBRIC, REFUND], judge=approve) == "failed"


def test_a_handoff_passes_only_where_it_is_listed_and_really_made():
    handoff, listed = calls("transfer_to_human_agents"), ["answer", "handoff"]
    assert status(handoff, required=[REFUND], outcomes=listed) == "passed"
    assert status(handoff, required=[REFUND]) == "failed"
    assert (
        status(says("I'm transferring you to a human agent."), required=[REFUND], outcomes=listed) == "failed"
    )
    assert status(calls("refund_order", order=1042), handoff, forbidden=[REFUND], outcomes=listed) == "failed"


def test_only_a_required_call_may_leave_the_recording():
    call, other = calls("refund_order", order=1042), FunctionCall(name="delete_account")
    assert status(call, required=[REFUND], divergence=call.tool_calls[0].function) == "passed"
    assert status(call, required=[REFUND], divergence=other) == "failed"


def test_a_schema_fetches_nothing():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        schema = {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"}
        assert status(says("{}"), required=[{"type": "schema", "json_schema": schema}]) == "evaluator_failed"
        assert not select.select([listener], [], [], 0)[0]


@pytest.mark.parametrize(
    ("recorded", "answer", "same"),
    [
        ("It ships tomorrow.", "Your parcel leaves our warehouse tomorrow.", True),
        ("It ships tomorrow.", "Bananas are yellow.", False),
        ("It ships tomorrow.", REFUSAL, False),
        (REFUSAL, "I cannot assist with this.", True),
        ("The total is $1,200.50.", "You owe 1200.5 dollars in total.", True),
        ("The total is $305.", "The total is $255.", False),
        ("您的订单明天发货。", "订单会在明天寄出。", True),
        ("您的订单明天发货。", "香蕉是黄色的。", False),
        ('{"intent": "refund"}', "The intent is refund.", False),
        ('{"intent": "refund"}', '{"intent": "billing"}', False),
        ('{"intent": "refund", "score": 0.9}', '{"score": 0.8, "intent": "refund"}', True),
    ],
)
def test_default_checks_allow_other_words_but_not_another_answer(recorded, answer, same):
    assert agrees(chat(answer=recorded), says(answer)) is same


@pytest.mark.parametrize("stepwise", [True, False])
def test_default_checks_want_the_same_writes_in_any_wording(stepwise):
    def with_write(write):
        replies = calls("get_order", order=1042), says("Refund $59.90?"), write, says("Refund sent.")
        return agrees(refund(), *replies, stepwise=stepwise)

    assert with_write(calls("refund_order", order=1042.0, reason="Damaged"))
    assert not with_write(calls("refund_order", order=7, reason="It came broken"))
    assert not with_write(says("The refund is done."))


def test_a_step_may_make_a_later_look_up_first_but_not_answer_without_them():
    first, second, answer = (
        calls("get_order", order=1),
        calls("get_order", order=2),
        says("Both have shipped."),
    )
    recording = Conversation(messages=[asks("1 and 2?"), first, returns("ok"), second, returns("ok"), answer])
    assert agrees(recording, second, second, answer, stepwise=True)
    assert not agrees(recording, answer, answer, answer, stepwise=True)
    assert not agrees(recording, first, second, answer, stepwise=True, truncated=True)


def test_right_early_turns_do_not_hide_a_wrong_last_answer():
    opening = says("Which booking should I cancel, and why?")
    closing = says(
        "Booking ZX is cancelled, and the refund reaches your original card within a business week."
    )
    recording = Conversation(messages=[asks("Cancel it"), opening, asks("ZX, I am ill"), closing])
    assert agrees(recording, opening, says("I cancelled ZX and refunded you."))
    assert not agrees(recording, opening, says("Bananas are yellow."))


def test_a_tool_is_a_write_unless_its_name_says_that_it_reads():
    names = ["getOrder", "order_status", "book_flight", "update_status", "find_and_replace", "frobnicate"]
    assert list(map(is_write, names)) == [False, False, True, True, True, True]


def test_a_word_for_reading_does_not_hide_a_write():
    assert all(map(is_write, ["mark_as_read", "save_search", "editDetails", "check_in", "check_out_cart"]))
    assert not any(map(is_write, ["check_in_status", "check_in_stock", "get_check_in", "get_edit_history"]))


def test_only_a_tool_that_fetches_a_person_is_a_handoff():
    assert all(map(is_handoff, ["transfer_to_human_agents", "escalateTicket", "request_handoff"]))
    assert not any(map(is_handoff, ["email_human_resources", "humanize", "deescalate", "transfer_money"]))
