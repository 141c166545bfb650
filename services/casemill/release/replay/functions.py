"""Playing a case with the caller's own function.

Each call brings all that the function has done so far, so nothing is held between calls, and the caller never sees
the recorded answer or the checks before its attempt has ended.
"""

from typing import Any

from fastapi import APIRouter

from casemill.lib.engines.faults import Fault
from casemill.lib.errors import BadInput, Conflict
from casemill.platform.stage import Context, Outcome
from casemill.platform.web.auth import Releaser
from casemill.privacy.spans import Unredactable
from casemill.release.replay.attempt import tools_for
from casemill.release.replay.blind import rubric_of
from casemill.release.replay.dialogue import Dialogue, EndOfRecording
from casemill.release.replay.inferred import with_stubbed_tools
from casemill.release.replay.progress import one_case
from casemill.release.replay.results import Unit, graded, link_of
from casemill.release.replay.routes import note_reading
from casemill.release.replay.screen import Screen
from casemill.release.replay.tables.manifest import find_run
from casemill.release.replay.tables.results import FINAL, ResultRow
from casemill_contracts.api.functions import (
    Action,
    Actions,
    Answered,
    Called,
    Crashed,
    Reaction,
    Retrieved,
    ToolReply,
    TurnInput,
)
from casemill_contracts.api.replay import NOT_GRADED_YET, RunResult
from casemill_contracts.outputs import Output

router = APIRouter(prefix="/v1/runs", tags=["replay"])


@router.post("/{run_id}/play")
def play_case(run_id: str, done: Actions, caller: Releaser) -> Reaction:
    """Go on with a case of a run whose candidate is a function. An attempt's first result stands."""
    context = caller.context
    run = find_run(context.store, run_id)
    if not run.manifest.function or run.manifest.regrade_of:
        raise Conflict("Only a run whose candidate is a function takes answers from outside.")
    case, _ = one_case(context.store, run.run_id, done.case_id)
    if done.attempt > case.attempts:
        raise BadInput(f"The policy allows this case no more than {case.attempts} attempts.")
    unit, screen = Unit(run, case, "candidate", done.attempt), Screen(context, case)
    fields: dict[str, Any]
    if done.actions:
        caller.audit("run.read", [f"{run.run_id}/{case.case_id}"])
    else:
        note_reading(caller, run, f"{run.run_id}/{case.case_id}")
    try:
        recording = with_stubbed_tools(case)
        dialogue = Dialogue(recording, screen, tools_for(unit, recording))
        try:
            return _reaction(dialogue, done.actions, case.attempts)
        except EndOfRecording:
            fields = _graded(context, unit, dialogue.output()) | {"latency_ms": done.latency_ms}
    except (Fault, Unredactable) as error:
        fields = screen.failure(error, deep=True)
    return Reaction(attempts=case.attempts, result=RunResult(**dict(_first_result(context, unit, fields))))


def _reaction(dialogue: Dialogue, actions: list[Action], attempts: int) -> Reaction:
    tool = None
    for action in actions:
        match action:
            case Called():
                dialogue.count_call()
                result = dialogue.use_tool(action.call)
                tool = ToolReply(text=result.text, error=result.error)
            case Retrieved():
                dialogue.count_call()
                dialogue.retrievals.append(action.retrieval)
            case Answered():
                dialogue.answer(action.text)
                tool = None
            case Crashed(outage=True):
                raise Fault("infra_failed", "unreachable", action.error)
            case Crashed():
                raise Fault("model_failed", "agent_crashed", action.error)
    if tool:
        return Reaction(attempts=attempts, tool=tool)
    recording = dialogue.recording
    turn = TurnInput(messages=dialogue.history, tools=recording.tools, retrievals=recording.retrievals)
    return Reaction(attempts=attempts, turn=turn)


def _graded(context: Context, unit: Unit, output: Output) -> dict[str, Any]:
    """Only the replay worker may reach a judge's engine, and only it need have a sandbox."""
    case = unit.case
    has_code = any(check.type == "python" for check in case.expectation.checks)
    if has_code or (unit.run.manifest.judge and rubric_of(case)):
        return {"status": "evaluator_failed", "reason": NOT_GRADED_YET, "output": output}
    return graded(context, case, output)


def _first_result(context: Context, unit: Unit, fields: dict[str, Any]) -> ResultRow:
    """Taking a later one would pick the luckier of two attempts."""
    with context.lock("functions' results"):
        _, stored = one_case(context.store, unit.run.run_id, unit.case.case_id)
        if earlier := next(
            (each for each in stored if each.result_id == unit.result_id and each.status in FINAL), None
        ):
            return earlier
        result = unit.result(context.now(), **fields)
        context.pipeline.commit("replay.play", Outcome(rows=[result], links=[link_of(result)]))
    return result
