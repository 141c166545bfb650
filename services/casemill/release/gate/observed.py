"""What a replayed result shows beyond its status: retrieval figures, its cause of failure, and refusals."""

from collections.abc import Sequence
from statistics import fmean

from casemill.lib.graders import retrieval
from casemill.lib.graders.rules import ending_of
from casemill.release.gate.evidence import Attempt
from casemill.release.replay.public import ResultRow, RunCase
from casemill_contracts.checks import FAITHFUL
from casemill_contracts.engine import Engine


def attempt_of(
    case: RunCase, result: ResultRow | None, engine: Engine | None, as_failed: Sequence[str]
) -> Attempt:
    if result is None:
        return Attempt("missing")
    cause = ""
    if result.status in ("failed", "model_failed"):
        cause = result.reason if result.reason in retrieval.STAGES else "other"
    measures = _of_grades(result) | _of_refusal(case, result)
    critical = result.critical or (case.critical and result.status in as_failed)
    latency_ms = result.latency_ms
    if engine and latency_ms is not None:
        # Asking again must not make a slow engine look quick.
        latency_ms += result.earlier_timeouts * engine.timeout_seconds * 1000
    return Attempt(result.status, critical, latency_ms, result.cost, result.handoff, cause, measures)


def _of_grades(result: ResultRow) -> dict[str, float]:
    grades = result.grades
    names = {name for grade in grades for name in grade.measures}
    found = {name: fmean(g.measures[name] for g in grades if name in g.measures) for name in sorted(names)}
    judged = [grade.passed for grade in grades if grade.check == FAITHFUL and grade.passed is not None]
    return found | ({"faithfulness": fmean(judged)} if judged else {})


def _of_refusal(case: RunCase, result: ResultRow) -> dict[str, float]:
    """Nothing for a case that accepts both a refusal and an answer."""
    if result.output is None or result.status not in ("passed", "failed", "evaluator_failed"):
        return {}
    outcomes, ending = case.expectation.outcomes, ending_of(result.output, case.conversation)
    demanded = any(check.type == "refusal" for check in case.expectation.required)
    if demanded or ("refusal" in outcomes and "answer" not in outcomes):
        return {"due_refusal": float(ending == "refusal" or ending in outcomes)}
    # A refusal that passes, as by agreeing with production's, was not one too many.
    return (
        {}
        if "refusal" in outcomes
        else {"over_refusal": float(ending == "refusal" and result.status == "failed")}
    )
