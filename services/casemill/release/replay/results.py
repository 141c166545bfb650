"""From what an attempt produced to its result."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from casemill.lib.engines.completion import Completion
from casemill.lib.graders.blind import shown
from casemill.lib.graders.calls import is_write
from casemill.lib.graders.verdict import Judge, grade
from casemill.lib.ids import derive_id
from casemill.platform.stage import Context, Link, Ref
from casemill.release.replay.tables.manifest import RunCase, RunRow
from casemill.release.replay.tables.results import ResultRow
from casemill.release.replay.tool_results import why_diverged
from casemill.release.replay.user_code import runner
from casemill.review.judges.public import JudgeSession, Owner, grade_line
from casemill_contracts.api.replay import SideName
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation
from casemill_contracts.engine import Engine
from casemill_contracts.outputs import Output


class Unit(NamedTuple):
    """One attempt that one side owes."""

    run: RunRow
    case: RunCase
    side: SideName
    attempt: int
    earlier: ResultRow | None = None
    """What an earlier execution made of it."""

    @property
    def earlier_timeouts(self) -> int:
        return self.earlier.earlier_timeouts + (self.earlier.status == "timeout") if self.earlier else 0

    @property
    def result_id(self) -> str:
        return derive_id("res", self.run.run_id, self.case.case_id, self.side, self.attempt)

    def result(self, at: datetime, **fields: Any) -> ResultRow:
        own = {"result_id": self.result_id, "config": self.side, "attempt": self.attempt, "finished_at": at}
        of_case = self.case.model_dump(
            include={"run_id", "case_id", "sample_id", "request_id", "tenant", "loan_id"}
        )
        result = ResultRow(**{"earlier_timeouts": self.earlier_timeouts} | fields | own | of_case)
        return result.sealed(self.run.manifest_hash, self.case.case_hash)


def graded(
    context: Context,
    case: RunCase,
    output: Output,
    expectation: Expectation | None = None,
    judge: Judge | None = None,
) -> dict[str, Any]:
    """The fields of a result that grading decides."""
    expectation = expectation or case.expectation
    grading = grade(output, expectation, case.conversation, judge, runner(context))
    return {
        "status": grading.status,
        "reason": grading.reason,
        "detail": why_diverged(output, case.conversation, expectation, (*case.stubs, *case.shared_stubs)),
        "critical": case.critical and grading.status == "failed",
        "handoff": grading.ending == "handoff",
        "grades": grading.grades,
        "output": output,
        "attempted_writes": attempted_writes(output, case.conversation),
    }


def attempted_writes(output: Output, recording: Conversation) -> int:
    """Passing the conversation on to another of its agents changes nothing outside it."""
    agents = {recording.agent, *(each.agent for each in recording.setups)}
    transfers = {f"transfer_to_{agent.lower().replace(' ', '_')}" for agent in agents}
    return sum(is_write(call.name) and call.name.lower() not in transfers for call in output.calls)


def recorded(context: Context, case: RunCase, session: JudgeSession | None) -> dict[str, Any]:
    """The fields of the result that stands for production's own answer."""
    output = Output.recorded(case.conversation)
    if case.synthetic or (not output.replies and case.conversation.error_message is None):
        return {"status": "invalid", "reason": "no_recorded_answer", "approximate": False}
    return graded(context, case, output, judge=judge_of(session, case, output)) | {
        "approximate": False,
        "latency_ms": case.recorded_latency_ms,
        "input_tokens": case.recorded_input_tokens,
        "output_tokens": case.recorded_output_tokens,
    }


def measured(engine: Engine, calls: Sequence[Completion]) -> dict[str, Any]:
    """The fields of a result that its calls add up to. What an engine did not report stays unknown."""
    if not calls:
        return {}
    fields: dict[str, Any] = {
        "calls": len(calls),
        "reported_model": ", ".join(dict.fromkeys(call.model for call in calls if call.model)),
        "latency_ms": round(sum(call.latency_ms for call in calls), 2),
        "first_token_ms": calls[0].first_token_ms and round(calls[0].first_token_ms, 2),
    }
    if all(call.input_tokens is not None and call.output_tokens is not None for call in calls):
        read, written = sum(c.input_tokens or 0 for c in calls), sum(c.output_tokens or 0 for c in calls)
        costs = [engine.for_agent(c.agent).cost(c.input_tokens or 0, c.output_tokens or 0) for c in calls]
        cost = None if None in costs else sum(filter(None, costs))
        fields |= {"input_tokens": read, "output_tokens": written, "cost": cost and float(f"{cost:.8g}")}
    timed = [
        (c.latency_ms - c.first_token_ms, c.output_tokens - 1)
        for c in calls
        if c.first_token_ms and c.output_tokens
    ]
    if later_tokens := sum(tokens for _, tokens in timed):
        fields["per_token_ms"] = round(sum(ms for ms, _ in timed) / later_tokens, 3)
    return fields


def link_of(result: ResultRow) -> Link:
    made, source = Ref("result", result.result_id), Ref("run", result.run_id)
    note = f"{result.config} {result.status}"
    return Link(made, source, result.request_id, result.sample_id, note=note, case_id=result.case_id)


def judge_of(session: JudgeSession | None, case: RunCase, output: Output) -> Judge | None:
    """The judge of one output of a run. It sees what a person would in a blind review."""
    if session is None:
        return None
    return partial(grade_line, session, Owner.of(case), shown(case.conversation, output))
