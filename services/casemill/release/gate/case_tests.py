"""Each case of a report as a test: whether the candidate passed it and, in plain words, why not."""

from collections import Counter
from typing import Literal, NamedTuple

from casemill.platform.web.auth import Caller
from casemill.release.gate import tables as reports
from casemill.release.gate.differences import faults_of, readable_run, telling
from casemill.release.gate.tables import ReportCase
from casemill.release.gate.view import ShownReport
from casemill.review.curation.public import sealed_ids

_WITHOUT_TEXT = {
    "failed": "Did not meet its checks",
    "model_failed": "The model gave no usable answer",
    "timeout": "Timed out",
    "infra_failed": "An error stopped it",
    "evaluator_failed": "Its answer could not be graded",
    "invalid": "Could not be tested",
    "skipped": "Was not run",
    "missing": "Has no result",
    "too_few": "Has fewer attempts than the policy needs",
}


class CaseTest(NamedTuple):
    case_id: str
    problem: Literal["failure", "error", "skipped"] | None
    status: str
    lines: list[str]


def case_tests(caller: Caller, view: ShownReport) -> list[CaseTest]:
    cases = reports.all_cases(caller.context.store, view.row.report_id)
    words = _words(caller, view, [case for case in cases if case.candidate != 1])
    return [_test(case, words.get(case.case_id)) for case in cases]


def _words(caller: Caller, view: ShownReport, cases: list[ReportCase]) -> dict[str, list[str]]:
    """They quote checks and answers. CI shows this file to many, so a holdout's are in it for no role."""
    sealed = sealed_ids(caller.context.store) if view.row.run_id else set()
    cases = [case for case in cases if sealed.isdisjoint((case.case_id, case.sample_id))]
    run = readable_run(caller, view, cases) if cases else None
    if run is None:
        return {}
    blind = view.report.configurations is None
    return {
        case.case_id: faults_of(telling(run.results_at(frozen, "candidate")), blind)
        for case in cases
        if (frozen := run.cases.get(case.case_id))
    }


def _test(case: ReportCase, words: list[str] | None) -> CaseTest:
    if case.candidate == 1 and not case.critical:
        return CaseTest(case.case_id, None, "passed", [])
    statuses = case.candidate_statuses or ("missing",)
    others = Counter(status for status in statuses if status != "passed")
    if not others:  # another harness's critical pass, or a high-risk case with too few attempts
        others["failed" if case.critical else "too_few"] += 1
    status = "failed" if others["failed"] else next(iter(others))
    lines = words or [_WITHOUT_TEXT[status]]
    if case.candidate is None and not case.critical:
        return CaseTest(case.case_id, "skipped" if set(others) == {"skipped"} else "error", status, lines)
    facts = {
        "This is a critical failure.": case.critical,
        f"It passed {statuses.count('passed')} of {len(statuses)} attempts.": len(statuses) > 1,
        "The baseline passed it.": case.baseline == 1,
        "The baseline failed it too.": case.baseline == 0,
    }
    return CaseTest(
        case.case_id, "failure", "critical" if case.critical else status, [*lines, *filter(facts.get, facts)]
    )
