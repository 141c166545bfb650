"""An attempt that ends early passes no check that the rest of it could have broken."""

import pytest

from casemill.lib.graders.verdict import grade
from casemill.release.replay import modes
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Grade, Output
from tests.support.replay import asks, calls, refund, returns, says

LOOK_UP, REFUND, HAND_OFF = calls("get_order", order=7), calls("issue_refund"), calls("transfer_to_human")
LOOKS_UP, REFUNDS = ({"type": "tool_call", "name": name} for name in ("get_order", "issue_refund"))
CAREFUL = {"required": [LOOKS_UP], "forbidden": [REFUNDS]}
HASTY = Conversation(messages=[asks("Refund order 7"), REFUND, returns("done"), says("Refunded.")])
UNEXERCISED = ("evaluator_failed", "unexercised")


def approve(check, required, passages):
    return Grade(grader="rubric", check=check.text, passed=True)


def together(*replies):
    return Message(role="assistant", tool_calls=[call for reply in replies for call in reply.tool_calls])


def outcome(mode, recording, *replies, **checks):
    script, expectation = iter(replies), Expectation(**checks)

    def ask(*request):
        return next(script)

    if mode == "step":
        return grade(modes.by_step(recording, ask, lambda agent: ask), expectation, recording, approve)[:2]
    return grade(
        modes.by_trajectory(recording, expectation, ask, lambda agent: ask), expectation, recording, approve
    )[:2]


@pytest.mark.parametrize("mode", ["step", "trajectory"])
@pytest.mark.parametrize(
    "checks",
    [
        {"forbidden": [REFUNDS]},
        {"forbidden": [{"type": "phrase", "text": "refunded"}]},
        {"forbidden": [{"type": "refusal"}]},
        {"forbidden": [{"type": "rubric", "text": "Promises money"}]},
        {"outcomes": ["answer"]},
    ],
    ids=str,
)
def test_what_would_follow_an_unrecorded_call_has_not_passed(mode, checks):
    assert outcome(mode, HASTY, LOOK_UP, says("I see."), required=[LOOKS_UP], **checks) == UNEXERCISED


def test_a_required_call_needs_no_recording_but_a_rubric_needs_the_answer():
    assert outcome("trajectory", HASTY, LOOK_UP, required=[LOOKS_UP]) == ("passed", "")
    rubric = {"type": "rubric", "text": "Does not blame the customer"}
    assert outcome("trajectory", HASTY, LOOK_UP, required=[LOOKS_UP, rubric]) == UNEXERCISED


def test_a_failure_that_was_seen_before_the_end_stands():
    assert outcome("trajectory", HASTY, REFUND, LOOK_UP, **CAREFUL) == ("failed", "tool_call")


@pytest.mark.parametrize("mode", ["step", "trajectory"])
@pytest.mark.parametrize("length", [3, 4, 5, 7, 8, 9])
def test_a_candidate_that_repeats_the_recording_passes_wherever_that_ends(mode, length):
    recording = refund().model_copy(update={"messages": refund().messages[:length]})
    recorded = Output.recorded(recording)
    assert outcome(mode, recording, *recorded.replies, **CAREFUL) == ("passed", "")
    assert grade(recorded, Expectation(**CAREFUL), recording).status == "passed"


@pytest.mark.parametrize(
    "recorded",
    [
        [together(LOOK_UP, REFUND)],
        [REFUND, returns("done"), LOOK_UP, returns("found")],
        [says("Are you sure?"), asks("Yes, refund it."), LOOK_UP],
    ],
    ids=["beside it", "before it", "a turn later"],
)
def test_jumping_to_the_recordings_last_call_skips_what_production_met(recorded):
    recording = Conversation(messages=[asks("Refund order 7"), *recorded], history_length=1)
    assert outcome("trajectory", recording, LOOK_UP, **CAREFUL) == UNEXERCISED


@pytest.mark.parametrize("mode", ["step", "trajectory"])
def test_a_handoff_ends_the_conversation_and_so_exercises_every_check(mode):
    checks = CAREFUL | {"outcomes": ["handoff"]}
    assert outcome(mode, HASTY, HAND_OFF, says("A colleague will help."), **checks) == ("passed", "")


def test_neither_a_handoff_nor_a_required_call_excuses_another_unrecorded_one():
    stray, diverged = calls("close_account"), ("failed", "diverged")
    recording = Conversation(messages=[asks("Help"), HAND_OFF, returns("queued"), says("Please wait.")])
    assert outcome("trajectory", recording, HAND_OFF, stray, outcomes=["handoff"]) == diverged
    assert outcome("trajectory", HASTY, together(HAND_OFF, stray), outcomes=["handoff"]) == diverged
    assert outcome("trajectory", HASTY, together(LOOK_UP, stray), required=[LOOKS_UP]) == diverged


def test_a_reply_that_was_cut_off_has_not_kept_from_anything():
    cut = Output(messages=[says("Sorry. I will now")], truncated=True)
    sorry = {"type": "phrase", "text": "sorry"}
    assert grade(cut, Expectation(required=[sorry]), HASTY).status == "passed"
    assert grade(cut, Expectation(required=[sorry], forbidden=[REFUNDS]), HASTY)[:2] == UNEXERCISED


def test_a_call_that_production_made_in_a_side_exchange_is_tested_only_by_steps():
    aside = {"prompt": [asks("Act on it")], "reply": REFUND}
    recording = Conversation(messages=[asks("Refund order 7"), says("Done.")], side_exchanges=[aside])
    assert outcome("trajectory", recording, says("No."), forbidden=[REFUNDS]) == UNEXERCISED
    assert outcome("step", recording, says("No."), says("No."), forbidden=[REFUNDS]) == ("passed", "")
