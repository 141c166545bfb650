"""The order and the number of an output's tool calls."""

from collections.abc import Sequence

from casemill.lib.graders.calls import among
from casemill.lib.graders.rules import matches
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import ToolCountCheck
from casemill_contracts.outputs import Output


def _names_by_reply(output: Output) -> list[set[str]]:
    return [{call.function.name for call in reply.tool_calls} for reply in output.replies]


def in_order(output: Output, names: Sequence[str]) -> int:
    """How many of the tools were called one after another, with whatever between them."""
    reached = 0
    for called in _names_by_reply(output):
        reached += reached < len(names) and names[reached] in called
    return reached


def too_early(output: Output, names: Sequence[str]) -> tuple[str, str] | None:
    """A tool that was called before one that must precede it had given a result, and that one."""
    due = list(dict.fromkeys(names))
    for called in _names_by_reply(output):
        if early := next((name for name in due[1:] if name in called), None):
            return early, due[0]
        due = [name for name in due if name not in called]
    return None


def count(output: Output, check: ToolCountCheck, recording: Conversation) -> int:
    made = [[call.function for call in reply.tool_calls] for reply in output.replies]
    if output.stepwise:
        # The next step's history lacks a call that production did not make then, so making it again is no repeat.
        for at, (calls, reply) in enumerate(zip(made, Output.recorded(recording).replies, strict=False)):
            answered = [call.function for call in reply.tool_calls]
            later = [call for each in made[at + 1 :] for call in each]
            repeated = [call for call in calls if not among(call, answered) and among(call, later)]
            for number, call in enumerate(repeated):
                if not among(call, repeated[:number]):
                    calls.remove(call)
    made += ([call.function for call in reply.tool_calls] for reply in output.side_replies)
    return sum(matches(call, check) for calls in made for call in calls)
