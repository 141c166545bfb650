"""What a person's grade of a blind output, or a judge's earlier one, means for its result."""

from collections.abc import Sequence
from typing import Any

from casemill.lib.graders.verdict import Judge
from casemill.lib.graders.wording import describe
from casemill.platform.stage import Context
from casemill.release.replay.blind import rubric_of
from casemill.release.replay.results import graded
from casemill.release.replay.tables.manifest import RunCase
from casemill.release.replay.tables.results import ResultRow
from casemill.review.labeling.public import LabelRow
from casemill_contracts.chat import Passage
from casemill_contracts.checks import RubricCheck
from casemill_contracts.outputs import Grade, Output

_GOOD_ANSWER = RubricCheck(text="is a good answer")


def judge_as_in(result: ResultRow) -> Judge:
    """Repeats what a model said of this output. A line that is new stays ungraded."""
    said = {grade.check: grade for grade in result.grades if grade.judge}
    return lambda check, required, passages=(): said.get(describe(check, required))


def graded_with(context: Context, case: RunCase, output: Output, label: LabelRow) -> dict[str, Any]:
    """A label decides the rubric lines. Without any, it takes the place of agreement with production."""
    expectation = case.expectation
    if not rubric_of(case):
        written = (check for check in expectation.required if check.type != "agreement")
        expectation = expectation.model_copy(update={"required": (*written, _GOOD_ANSWER)})

    def judge(check: RubricCheck, required: bool, passages: Sequence[Passage] = ()) -> Grade:
        grader = "rubric" if label.source == "human" else f"rubric:{label.source}"
        return Grade(grader=grader, check=describe(check, required), passed=label.passed)

    fields = graded(context, case, output, expectation, judge)
    return fields | {"critical": fields["critical"] or (label.critical and fields["status"] == "failed")}
