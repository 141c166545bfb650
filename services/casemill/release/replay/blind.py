"""Handing replay outputs to labeling, for people to grade blind."""

from collections.abc import Iterable
from datetime import datetime

from casemill.lib.graders.blind import anonymous_messages, given_passages, shown
from casemill.lib.graders.wording import describe
from casemill.lib.ids import derive_id
from casemill.platform.stage import Link, Outcome, Ref
from casemill.release.replay.tables.manifest import RunCase
from casemill.release.replay.tables.results import ResultRow
from casemill.review.labeling.public import OutputToGrade, queue_for_grading
from casemill_contracts.outputs import Output


def output_id(case: RunCase, output: Output) -> str:
    return derive_id(
        "out",
        case.case_id,
        anonymous_messages(output),
        rubric_of(case),
        given_passages(case.conversation, output),
    )


def queue(results: Iterable[tuple[RunCase, ResultRow]], now: datetime) -> Outcome:
    outputs, links = [], []
    for case, result in results:
        if result.output is None:
            continue
        name = output_id(case, result.output)
        output = OutputToGrade(
            **case.model_dump(include={"case_id", "sample_id", "request_id", "tenant", "loan_id"}),
            output_id=name,
            conversation=shown(case.conversation, result.output),
            rubric=rubric_of(case),
        )
        outputs.append(output)
        made, source = Ref("output", name), Ref("result", result.result_id)
        links.append(Link(made, source, case.request_id, case.sample_id, case_id=case.case_id))
    outcome = queue_for_grading(outputs, now)
    outcome.links += links
    return outcome


def rubric_of(case: RunCase) -> tuple[str, ...]:
    both = ((case.expectation.required, True), (case.expectation.forbidden, False))
    return tuple(
        describe(check, wanted) for checks, wanted in both for check in checks if check.type == "rubric"
    )
