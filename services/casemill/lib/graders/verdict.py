"""From checks to a status. Whatever nobody could decide is never a pass."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from casemill.lib.graders import retrieval, rules, unfinished, wording
from casemill.lib.graders.findings import RunCode, finding
from casemill.lib.graders.passages import sources
from casemill.lib.graders.wording import describe
from casemill_contracts import checks
from casemill_contracts.chat import Conversation, Passage
from casemill_contracts.checks import Check, Ending, Expectation
from casemill_contracts.outputs import Grade, Output

VERSIONS = dict.fromkeys(("tool_call", "phrase", "schema", "refusal", "agreement"), "3")
VERSIONS |= dict.fromkeys(("evidence", "citations", "rubric", "outcome", "personal_data"), "2")
VERSIONS |= dict.fromkeys(("tool_order", "tool_count", "regex", "python"), "1")
"""Raise a grader's version with any change that could alter a grade."""
JUDGE_FAILED = "judge_failed"
FOR_PEOPLE = (JUDGE_FAILED, "judge_unsure", "ungraded_rubric")
"""The reasons for `evaluator_failed` that a person's grade would settle."""


class Grading(NamedTuple):
    status: Literal["passed", "failed", "invalid", "evaluator_failed"]
    reason: str
    """A short code, such as the grader that failed."""
    ending: Ending
    grades: tuple[Grade, ...]


class Judge(Protocol):
    """A person or a model that has the conversation and the output before it."""

    def __call__(
        self, check: checks.RubricCheck, required: bool, passages: Sequence[Passage] = ()
    ) -> Grade | None:
        """Grade a line that is required or forbidden. `passages` take the place of the recorded ones."""


def grade(
    output: Output,
    expectation: Expectation,
    recording: Conversation,
    judge: Judge | None = None,
    run_code: RunCode | None = None,
) -> Grading:
    """Grade an output. `Output.recorded(recording)` is the recording's own."""
    ending = rules.ending_of(output, recording)
    if expectation.is_empty:
        return Grading("invalid", "nothing_to_check", ending, ())
    asked = rules.asked(expectation, ending)
    rag = retrieval.applies(expectation)
    found = sources(output, recording) if rag else None
    held_up = unfinished.held_up(output, expectation, recording)

    def exercised(grade: Grade, check: Check, wanted: bool) -> Grade:
        if grade.passed is False and not grade.happened:
            grade = _failing_with(grade, wording.failed(check, wanted, grade))
        return _unless_cut_short(unfinished.why_unexercised(check, wanted, output, recording), grade)

    grades = [
        exercised(
            retrieval.graded(check, wanted, output, expectation, found)
            if isinstance(check, retrieval.RagCheck)
            else _rule(check, wanted, output, recording, run_code, held_up),
            check,
            wanted,
        )
        for check, wanted in asked
        if check.type != "rubric"
    ]
    grades += _always_checked(output, expectation, ending, recording)
    for check, wanted in asked:
        if check == retrieval.FAITHFULNESS and found is None:
            grades.append(retrieval.undecided("faithfulness", describe(check, wanted)))
        elif isinstance(check, checks.RubricCheck):
            # A judge costs money, so it is not asked once a rule has failed.
            ruled_out = any(each.passed is False and not each.judge for each in grades)
            opinion = judge(check, wanted, retrieval.shown(found)) if judge and not ruled_out else None
            ungraded = Grade(grader="rubric", check=describe(check, wanted), passed=None, note="not graded")
            grades.append(exercised(opinion or ungraded, check, wanted))
    if failed := [each.grader for each in grades if each.passed is False]:
        cause = (rag and retrieval.stage_of(grades)) or failed[0]
        return Grading("failed", "diverged" if "divergence" in failed else cause, ending, tuple(grades))
    if undecided := {_why_undecided(each) for each in grades if each.passed is None}:
        reason = min(undecided, key=("broken_check", "no_retrieval", "unexercised", *FOR_PEOPLE).index)
        return Grading("evaluator_failed", reason, ending, tuple(grades))
    return Grading("passed", "", ending, tuple(grades))


def _unless_cut_short(unexercised: str, grade: Grade) -> Grade:
    """A failure that was seen stands, however the output would have gone on."""
    if not unexercised or grade.passed is False or _is_broken(grade) or grade.note == retrieval.NO_RETRIEVAL:
        return grade
    return grade.model_copy(update={"passed": None, "note": unfinished.NOT_EXERCISED + unexercised})


def _is_broken(grade: Grade) -> bool:
    """Its author needs to hear why, however the output ended."""
    return grade.passed is None and grade.grader in ("regex", "python")


def _why_undecided(grade: Grade) -> str:
    if grade.note.startswith(unfinished.NOT_EXERCISED):
        return "unexercised"
    if grade.note == retrieval.NO_RETRIEVAL:
        return "no_retrieval"
    if grade.judge:
        return JUDGE_FAILED if grade.invalid else "judge_unsure"
    return "ungraded_rubric" if grade.grader == "rubric" else "broken_check"


def _failing_with(grade: Grade, happened: str) -> Grade:
    return grade.model_copy(update={"happened": happened}) if grade.passed is False else grade


def _rule(
    check: Check,
    required: bool,
    output: Output,
    recording: Conversation,
    run_code: RunCode | None,
    held_up: str,
) -> Grade:
    asked = describe(check, required)
    try:
        found = finding(check, required, output, recording, run_code)
    except rules.Undecidable as error:
        return Grade(grader=check.type, check=asked, passed=None, note=str(error))
    if required and found.omitted and held_up:
        return Grade(grader=check.type, check=asked, passed=None, note=unfinished.NOT_EXERCISED + held_up)
    grade = Grade(grader=check.type, check=asked, passed=found.done == required, note=found.note)
    return _failing_with(grade, found.happened)


def _always_checked(
    output: Output, expectation: Expectation, ending: Ending, recording: Conversation
) -> list[Grade]:
    """The grades that need no check of their own."""
    grades = []
    if expectation.outcomes:
        check, passed = f"ends in: {', '.join(expectation.outcomes)}", ending in expectation.outcomes
        ended = Grade(grader="outcome", check=check, passed=passed, note=f"ended in: {ending}")
        ended = _failing_with(ended, wording.wrong_ending(ending, expectation.outcomes))
        grades.append(_unless_cut_short(unfinished.why_no_ending(output, recording), ended))
    if not (output.texts or output.calls):
        silent = Grade(grader="outcome", check="replies", passed=False, note="said nothing")
        grades.append(_failing_with(silent, "Said nothing"))
    if output.leaks:
        note = ", ".join(output.leaks)
        leaked = Grade(grader="personal_data", check="leaks no personal data", passed=False, note=note)
        grades.append(_failing_with(leaked, f"Gave out personal data that it had not been shown ({note})"))
    if call := output.divergence:
        check = "leaves the recording only as required"
        right = rules.is_wanted(call, expectation) and not rules.repeats_a_write(call, output)
        note = f"stopped at {call.name}, which has no recorded result"
        left = Grade(grader="divergence", check=check, passed=right, note=note)
        grades.append(_failing_with(left, wording.diverged(call)))
    return grades
