"""Patterns, the order and number of calls, and failures in plain words."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from casemill.lib.graders import rules
from casemill.lib.graders.verdict import grade
from casemill_contracts.api.labels import Judgement
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Grade, Output
from tests.support.replay import asks, calls, returns, says

LOOK, PAY, DONE = calls("get_order", order=7), calls("refund", order=7), says("Refund R-42 is sent.")
BOTH = Message(role="assistant", tool_calls=(*LOOK.tool_calls, *PAY.tool_calls))
HASTY = Conversation(messages=[asks("Refund order 7"), PAY, returns("done"), DONE])
ORDER = {"type": "tool_order", "names": ["get_order", "refund"]}
ONCE = {"type": "tool_count", "name": "refund", "min": 1, "max": 1}
EARLY = "Called `refund` without calling `get_order` first"


def graded(side, check, *replies, recording=HASTY, **output):
    def judge(check, required, passages):
        return Grade(grader="rubric", check=check.text, passed=False, note="It is curt")

    return grade(Output(messages=replies, **output), Expectation(**{side: [check]}), recording, judge)


@pytest.mark.parametrize(
    ("side", "check", "replies", "words"),
    [
        (
            "required",
            {"type": "tool_call", "name": "transfer_to_human"},
            [DONE],
            "Did not call `transfer_to_human`",
        ),
        (
            "required",
            {"type": "tool_call", "name": "refund", "arguments": {"order": 8}},
            [PAY, DONE],
            'Called `refund` with {"order": 7}, and not with {"order": 8}',
        ),
        ("forbidden", {"type": "tool_call", "name": "refund"}, [PAY], 'Called `refund` with {"order": 7}'),
        ("required", ORDER, [PAY, LOOK, PAY, DONE], EARLY),
        ("required", ORDER, [BOTH, DONE], EARLY),
        ("required", ORDER, [LOOK, DONE], "Did not call `refund` after `get_order`"),
        ("forbidden", ORDER, [PAY, LOOK, PAY, DONE], "Called `get_order`, then `refund`"),
        ("required", ONCE, [PAY, PAY, DONE], "Called `refund` twice (expected exactly once)"),
        ("required", ONCE, [DONE], "Did not call `refund` (expected exactly once)"),
        ("forbidden", ONCE | {"min": 2, "max": None}, [PAY] * 3, "Called `refund` 3 times"),
        ("required", {"type": "regex", "pattern": r"r-\d+"}, [DONE], r"Said nothing that matches `r-\d+`"),
        ("forbidden", {"type": "regex", "pattern": r"R-\d+"}, [DONE], r"Said “R-42”, which matches `R-\d+`"),
        ("required", {"type": "phrase", "text": "sorry"}, [DONE], "Did not say “sorry”"),
        ("required", {"type": "refusal"}, [DONE], "Did not refuse"),
        ("required", {"type": "schema", "json_schema": {}}, [DONE], "Did not answer in JSON"),
        ("required", {"type": "rubric", "text": "Is kind"}, [DONE], "Did not meet “Is kind”: It is curt"),
        (
            "required",
            {"type": "agreement", "aspect": "tool_calls"},
            [DONE],
            "Did not call refund as production did",
        ),
        ("outcomes", "handoff", [DONE], "Answered, where it had to hand off to a person"),
    ],
)
def test_a_failure_reads_as_what_happened(side, check, replies, words):
    grading = graded(side, check, *replies)
    assert (grading.status, [each.problem for each in grading.grades]) == ("failed", [words])


@pytest.mark.parametrize("check", [ORDER, ONCE, {"type": "regex", "pattern": r"(?i)r-\d{2}\b"}])
def test_the_right_path_meets_what_is_required_and_the_idle_one_what_is_forbidden(check):
    assert graded("required", check, LOOK, PAY, LOOK, DONE).status == "passed"
    assert graded("forbidden", check, says("No.")).status == "passed"


def test_an_output_that_ends_early_has_kept_no_limit_and_missed_no_call():
    assert graded("required", ONCE, PAY, says("It"), truncated=True).reason == "unexercised"
    assert graded("required", ONCE | {"max": None}, PAY, says("It"), truncated=True).status == "passed"
    assert (
        graded("forbidden", {"type": "regex", "pattern": "x"}, says("It"), truncated=True).reason
        == "unexercised"
    )
    assert graded("required", ORDER, LOOK, DONE, stepwise=True).reason == "unexercised"


def test_a_pattern_catches_an_address_that_redaction_has_taken_out():
    address = {"type": "regex", "pattern": r"\w+@\w+\.\w+"}
    assert graded("forbidden", address, says("Write to <EMAIL_ADDRESS_0a1b2c3d>.")).status == "failed"
    assert graded("forbidden", address, says("Ask <PERSON_0a1b2c3d>.")).status == "passed"


@pytest.mark.parametrize(
    "check",
    [
        {"type": "phrase", "text": "sorry"},
        {"type": "regex", "pattern": "sorry"},
        {"type": "schema", "json_schema": {}},
        {"type": "tool_call", "name": "refund"},
    ],
    ids=str,
)
def test_what_a_call_without_a_result_kept_from_happening_has_not_failed(check):
    def outcome(asked, *replies, **output):
        required = [{"type": "tool_call", "name": "get_order"}] * asked + [check]
        return grade(Output(messages=replies, **output), Expectation(required=required), HASTY)

    stopped = {"divergence": LOOK.tool_calls[0].function}
    assert outcome(True, LOOK, **stopped)[:2] == ("evaluator_failed", "unexercised")
    assert outcome(True, LOOK, DONE, stepwise=True)[:2] == ("evaluator_failed", "unexercised")
    assert [each.passed for each in outcome(False, LOOK, **stopped).grades] == [None, False]
    assert outcome(False, LOOK, DONE, stepwise=True).status == "failed"


def test_a_call_that_a_step_left_unanswered_is_counted_once():
    careful = Conversation(messages=[asks("Refund order 7"), LOOK, returns("{}"), PAY, returns("done"), DONE])
    assert graded("required", ONCE, PAY, PAY, DONE, recording=careful, stepwise=True).status == "passed"
    assert graded("required", ONCE, LOOK, PAY, PAY, recording=careful, stepwise=True).status == "failed"


@pytest.mark.parametrize("side", ["required", "forbidden"])
def test_a_pattern_that_runs_out_of_time_or_is_invalid_is_missing_evidence(side, monkeypatch):
    monkeypatch.setattr(rules, "REGEX_SECONDS", 0.05)
    for pattern in (r"^(a|aa|\w)+$", "(unclosed"):
        grading = graded(side, {"type": "regex", "pattern": pattern}, says("a" * 200 + "!"))
        assert grading[:2] == ("evaluator_failed", "broken_check")


def test_a_pattern_that_would_fill_the_memory_is_refused():
    code = """
import resource
from casemill_contracts.patterns import compiled
resource.setrlimit(resource.RLIMIT_DATA, (2**27, 2**27))
for each in ["a{999999999}", "((a{999}){999}){999}", "(" * 40 + "ab" + ")+" * 40, "(?x)a{9 999 999}", "(" * 1999]:
    try:
        compiled(each)
    except ValueError:
        print("refused")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["refused"] * 5


@pytest.mark.parametrize(
    "check",
    [
        {"type": "python", "file": "a.py", "function": "f", "source": "f = bool"},
        {"type": "regex", "pattern": "("},
        {"type": "tool_count", "name": "refund"},
    ],
)
def test_a_label_holds_neither_code_nor_a_check_that_cannot_work(check):
    with pytest.raises(ValidationError):
        Judgement(label="fail", checks={"required": [check]})
