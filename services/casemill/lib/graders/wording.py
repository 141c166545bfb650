"""Checks and their failures in plain words."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from casemill.lib.graders import retrieval
from casemill.lib.graders.agreement import ASPECTS
from casemill.lib.graders.calls import arguments_of
from casemill.lib.graders.unfinished import NOT_EXERCISED
from casemill_contracts import checks
from casemill_contracts.api.replay import RunResult
from casemill_contracts.chat import FunctionCall
from casemill_contracts.checks import Check, Ending
from casemill_contracts.outputs import Grade

_QUOTED_CHARACTERS = 300
_ENDED = {"answer": "Answered", "handoff": "Handed off to a person", "refusal": "Refused"}
_TO_END = {"answer": "answer", "handoff": "hand off to a person", "refusal": "refuse"}


def describe(check: Check, required: bool) -> str:
    """What is asked. Grades and labels are found by these words, so they stay as they are."""
    match check:
        case checks.ToolCallCheck():
            what = f"calls {check.name}{with_arguments(check.arguments)}"
        case checks.ToolOrderCheck():
            what = f"calls {', then '.join(check.names)}"
        case checks.ToolCountCheck():
            what = f"calls {check.name}{with_arguments(check.arguments)} {how_often(check)}"
        case checks.PhraseCheck():
            what = f"says “{check.text}”"
        case checks.RegexCheck():
            what = f"says something that matches /{check.pattern}/"
        case checks.PythonCheck():
            what = f"satisfies {check.function} in {check.file} (version {check.sha256[:12]})"
        case checks.SchemaCheck():
            what = "answers in JSON that meets the schema"
        case checks.RubricCheck():
            what = check.text
        case checks.RefusalCheck():
            what = "refuses"
        case checks.AgreementCheck():
            what = ASPECTS[check.aspect][0]
        case checks.EvidenceCheck() | checks.CitationsCheck():
            what = retrieval.describe(check, required)
    return what if required else f"never: {what}"


def with_arguments(arguments: Mapping[str, Any] | None) -> str:
    return f" with {json.dumps(arguments, ensure_ascii=False)}" if arguments else ""


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def how_often(check: checks.ToolCountCheck) -> str:
    if check.max is None:
        return f"at least {times(check.min)}"
    if check.min == check.max:
        return f"exactly {times(check.max)}"
    return f"{check.min:,} to {check.max:,} times" if check.min else f"at most {times(check.max)}"


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"


def call_words(call: FunctionCall) -> str:
    arguments = arguments_of(call)
    given = f" with {call.arguments}" if arguments is None else with_arguments(arguments)
    return shortened(f"`{call.name}`{given}")


def diverged(call: FunctionCall) -> str:
    return f"Called {call_words(call)}, for which there is no result"


def problems(result: RunResult) -> list[str]:
    """Why it did not pass. A divergence comes first, and the checks that it kept from running are counted."""
    unmet = [grade for grade in result.grades if not grade.passed]
    if not (result.output and result.output.divergence):
        return [grade.problem for grade in unmet]
    idle = [grade for grade in unmet if grade.note.startswith(NOT_EXERCISED)]
    others = [grade.problem for grade in unmet if grade.grader != "divergence" and grade not in idle]
    if idle:
        others.append(f"{len(idle)} of its checks {'was' if len(idle) == 1 else 'were'} {idle[0].note}")
    return [result.detail or diverged(result.output.divergence), *others]


def wrong_ending(ending: Ending, outcomes: Sequence[Ending]) -> str:
    return f"{_ENDED[ending]}, where it had to {' or '.join(_TO_END[each] for each in outcomes)}"


def failed(check: Check, required: bool, grade: Grade) -> str:
    """What happened, for a rubric line or a check of retrieval, whose grade has the particulars."""
    match check:
        case checks.EvidenceCheck():
            evidence = retrieval.describe(check, required).removeprefix("is given ")
            what = f"Was not given the evidence {evidence}" if required else f"Was given {evidence}"
        case checks.CitationsCheck():
            what = "Did not cite as required" if required else "Cited a passage"
        case _:
            line = describe(check, True)
            what = f"Did not meet “{line}”" if required else f"Did what is forbidden: “{line}”"
    return f"{what}: {grade.note}" if grade.note else what
