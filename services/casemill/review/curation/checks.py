"""The admission checks that need only the case itself, and the state that all checks lead to."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import partial

from casemill.lib.graders.calls import declared_tools, recorded_results
from casemill.lib.graders.verdict import grade
from casemill.platform.settings.curation import CurationSettings
from casemill.privacy.redactor import Redactor
from casemill.privacy.spans import BY_CONTEXT
from casemill.review.curation.fingerprints import NormalizedText
from casemill.review.curation.tables.cases import CaseRow
from casemill.review.curation.writing import Content
from casemill.review.labeling.public import Accepted
from casemill_contracts.api.cases import CaseState, CheckOutcome, CheckResult
from casemill_contracts.chat import Message
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Output

_STATES: dict[CheckOutcome, CaseState] = {
    "failed": "rejected",
    "could_not_run": "in_review",
    "review": "in_review",
}
_MISSPELT = 0.9
"""How like a tool's name another must be, to be taken for a slip."""
_AGREEMENT = {"single": "one label", "agreed": "two labels agree", "adjudicated": "a later label decided"}


def result(name: str, outcome: CheckOutcome, detail: str = "") -> CheckResult:
    return CheckResult(name=name, outcome=outcome, detail=detail)


def verdict(checks: Sequence[CheckResult]) -> tuple[CaseState, str]:
    """The state that the worst outcome leads to, and its reason."""
    for outcome, state in _STATES.items():
        if worst := next((check for check in checks if check.outcome == outcome), None):
            return state, f"{worst.name.replace('_', ' ')}: {worst.detail}"
    gaps = [check.detail for check in checks if check.name in ("privacy", "contamination") and check.detail]
    return "accepted", "; ".join(["passed its checks", *gaps])


def privacy(case: CaseRow, redactor: Redactor, earlier: Iterable[CheckResult]) -> CheckResult:
    """The case has had the deep pass. This catches what a rule that was added since then finds.

    A better guess at names must not take a case out of the set, so it counts only until the case has passed.
    """
    said, content = partial(result, "privacy"), Content.of(case)
    redacted = redactor.record(content)
    if redacted.model == content:
        return said("passed")
    if not BY_CONTEXT.issuperset(redacted.findings):
        return said("failed", "it holds personal data; importing it again redacts that")
    has_passed = any((each.name, each.outcome) == ("privacy", "passed") for each in earlier)
    return said(
        "passed" if has_passed else "review",
        "newer rules take something in it for a name, a handle or a customer's number; editing its text redacts that",
    )


def permitted_use(case: CaseRow, settings: CurationSettings) -> CheckResult:
    if case.tenant in settings.no_evaluation:
        return result("permitted_use", "failed", "the settings do not allow its tenant's data in evaluation")
    return result("permitted_use", "passed")


def label_agreement(case: CaseRow, accepted: Accepted | None) -> CheckResult:
    said = partial(result, "label_agreement")
    if not case.label_id:
        return said("not_checked", "it has no label yet" if case.is_picked else "a written case has no label")
    if accepted is None or accepted.label.label_id != case.label_id:
        return said("could_not_run", "its label is no longer accepted")
    return said("passed", f"{_AGREEMENT[accepted.agreement]} (source: {accepted.label.source})")


def replayability(case: CaseRow) -> CheckResult:
    said, messages = partial(result, "replayability"), case.conversation.messages
    if case.unreplayable:
        return said("failed", f"its trace is incomplete ({case.unreplayable})")
    if not case.conversation.user_text.strip():
        return said("failed", "it has no text from the user")
    if any(message.media for message in messages):
        return said("review", "it had images or files, which are not kept and would be left out")
    return said("passed")


def reference(case: CaseRow) -> CheckResult:
    """Good answers must pass the case's checks, and a failed one must not."""
    said, expectation = partial(result, "reference"), case.expectation
    if expectation.is_empty:
        remedy = "label its request, or add checks" if case.is_picked else "add checks or a corrected answer"
        return said("could_not_run", f"there is nothing to test; {remedy}")
    # Only replay has the sandbox. Its functions may be what catches the failure.
    has_code = any(each.type == "python" for each in expectation.checks)
    expectation = _without_code(expectation)
    recorded = Output.recorded(case.conversation)
    production = grade(recorded, expectation, case.conversation)
    if production.reason == "broken_check":
        return said("failed", "one of its checks cannot be executed, such as an invalid schema")
    if case.recording_passed and production.status == "failed":
        return said("failed", f"the passed recording fails a {production.reason} check")
    status = "evaluator_failed" if has_code else production.status
    if not case.recording_passed and (problem := _failed_recording(case, recorded, status)):
        return said(*problem)
    if case.reference and case.reference != recorded.answer:
        answer = Output(messages=(Message(role="assistant", content=case.reference),))
        own = grade(answer, _of_text(expectation), case.conversation)
        if own.status == "failed" or own.reason == "broken_check":
            return said("failed", f"the reference answer fails a {own.reason} check")
    if meant := _misspelt_tool(case):
        return said("review", f"a check names a tool that the case does not have; is {meant} meant?")
    if has_code:
        return said("not_checked", "its python checks run only in a replay")
    if {check.type for check in expectation.checks} == {"rubric"}:
        return said("review", "it has only rubric lines, which a person or a judge must grade in every run")
    if not (case.reference or case.recording_passed):
        return said("not_checked", "it has no reference answer")
    return said("passed")


def tool_names(case: CaseRow) -> set[str]:
    """The tools that it offers, calls or has stubs for."""
    called = (call for _, call, _ in recorded_results(case.conversation))
    stubbed = {stub.name for stub in (*case.stubs, *case.shared_stubs)}
    return declared_tools(case.conversation) | {call.name for call in called} | stubbed


def _misspelt_tool(case: CaseRow) -> str | None:
    """The tool that a check nearly names. Forbidding one that does not exist would pass every candidate."""
    named: set[str] = set()
    for check in case.expectation.checks:
        if check.type == "tool_order":
            named.update(check.names)
        elif check.type == "tool_call" or check.type == "tool_count":
            named.add(check.name)
    declared = {name.lower(): name for name in declared_tools(case.conversation)}
    for name in sorted(named - tool_names(case)):
        if close := get_close_matches(name.lower(), declared, 1, _MISSPELT):
            return declared[close[0]]
    return None


def _failed_recording(case: CaseRow, recorded: Output, status: str) -> tuple[CheckOutcome, str] | None:
    if any(check.type == "agreement" for check in case.expectation.required):
        return "failed", "it asks for agreement with a recording that did not pass"
    if case.reference and NormalizedText(case.reference).normal == NormalizedText(recorded.answer).normal:
        return "failed", "the reference is the failed answer"
    if status == "passed" and case.synthetic and case.synthetic.expects == "different":
        return "review", "its parent's answer passes its checks, so they do not state another outcome"
    if status == "passed" and case.is_picked:
        return "review", "production's answer passes its checks; if it was good, label its request so"
    if status == "passed":
        return "review", "the failed answer passes its checks, so they do not catch the failure"
    return None


def _without_code(expectation: Expectation) -> Expectation:
    sides = {"required": expectation.required, "forbidden": expectation.forbidden}
    return expectation.model_copy(
        update={side: tuple(each for each in own if each.type != "python") for side, own in sides.items()}
    )


def _of_text(expectation: Expectation) -> Expectation:
    """A reference is only words: it calls no tool and retrieves nothing, so it cannot be asked to."""
    deeds = ("tool_call", "tool_order", "tool_count", "agreement", "evidence", "citations")
    required = [check for check in expectation.required if check.type not in deeds]
    forbidden = tuple(
        check for check in expectation.forbidden if check.type not in ("evidence", "tool_count")
    )
    outcomes = () if "handoff" in expectation.outcomes else expectation.outcomes
    return Expectation(required=tuple(required), forbidden=forbidden, outcomes=outcomes)
