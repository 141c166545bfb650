"""The rule "Run": whether a replay ended with every result there and unchanged."""

from collections import Counter

from casemill.lib.formatting.counts import counted
from casemill.lib.graders.unfinished import leaves_unexercised
from casemill.release.gate.replayed import ReplayedRun, counted_as_failed
from casemill.release.replay.public import (
    FINAL,
)
from casemill_contracts.api.replay import BEYOND_LIMIT
from casemill_contracts.policy import Policy
from casemill_contracts.report import Rule


def run_rule(run: ReplayedRun, policy: Policy) -> Rule:
    run_id, state = run.row.run_id, run.status.state
    unanswered = _unanswered(run, policy)
    if not run.row.intact or run.erased < 0:
        problem = "Its recorded settings were changed after it began. Replay again."
    elif run.damaged:
        problem = f"It has {counted(run.damaged, 'damaged or stale result')}. Replay again."
    elif run.status.failed_fast:
        problem = f"It was stopped once it could only fail. `casemill runs resume {run_id}` replays the rest."
    elif state != "completed":
        problem = f"It did not complete; its state is {state}. `casemill runs show {run_id}` says why."
        problem += f" {unanswered}" if unanswered and run.status.resumable else ""
    elif run.erased:
        problem = f"It lost {counted(run.erased, 'case')} to erasure, withdrawal or expiry. Replay again."
    elif run.lacking:
        problem = f"It lacks {counted(run.lacking, 'result')}. Replay again."
    elif unanswered:
        problem = unanswered
    elif critical := run.not_taken.critical:
        problem = f"Its limit left out {counted(critical, 'critical case')}. Replay again."
    elif policy.max_failed is not None and (left := run.manifest.source.left_out.get(BEYOND_LIMIT)):
        problem = (
            f"Its limit left out {counted(left, 'case')}, and the policy counts failures among all of them."
        )
    elif unexercised := _passed_unexercised(run):
        problem = (
            f"Older graders passed {counted(unexercised, 'result')} that ended too early for a check to apply. "
            f"`casemill regrade {run_id}` grades them again."
        )
    else:
        return Rule(name="Run", state="pass", detail="It completed, and no result is missing or altered.")
    return Rule(name="Run", state="incomplete", detail=problem)


def _unanswered(run: ReplayedRun, policy: Policy) -> str:
    # If the policy counts the candidate's timeouts, the baseline's only lower coverage.
    accepted = ("timeout",) if "timeout" in policy.count_as_failed else ()
    statuses = Counter(
        result.status
        for (_, side, _), result in run.results.items()
        if result.status not in (*FINAL, *accepted, *counted_as_failed(policy, side))
    )
    if not statuses:
        return ""
    hung = f", with {counted(statuses['timeout'], 'timeout')}" if statuses["timeout"] else ""
    return f"An engine gave no answer for {counted(statuses.total(), 'result')}{hung}. {run.resume_advice}"


def _passed_unexercised(run: ReplayedRun) -> int:
    passed = (
        (result.output, run.cases[result.case_id])
        for result in run.results.values()
        if run.has_older_graders and result.status == "passed" and result.output
    )
    return sum(leaves_unexercised(output, case.expectation, case.conversation) for output, case in passed)
