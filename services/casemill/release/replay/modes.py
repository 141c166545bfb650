"""The two ways to put a case to an engine."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from casemill.lib.engines.faults import Fault
from casemill.lib.graders.calls import arguments_of, is_handoff
from casemill.lib.graders.rules import is_wanted
from casemill.release.replay.recording import RecordedTools, steps, turns
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Output

SPARE_CALLS = 10
"""How many more calls than production made an attempt may make."""


class Ask(Protocol):
    def __call__(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]], parameters: Mapping[str, Any]
    ) -> Message: ...


def by_step(recording: Conversation, ask: Ask, ask_aside: Ask) -> Output:
    """Ask each recorded model call again, with the history that production had."""
    messages, positions = recording.messages, steps(recording)
    produced: list[Message] = []
    for position, following in zip(positions, [*positions[1:], 0], strict=True):
        produced.append(_usable(ask(messages[:position], recording.tools, _parameters(recording))))
        produced += messages[position + 1 : following]
    sides = [
        ask_aside(exchange.prompt, recording.tools if exchange.reply.tool_calls else (), {})
        for exchange in recording.side_exchanges
    ]
    return Output(messages=tuple(produced), side_replies=tuple(sides), stepwise=True)


def by_trajectory(recording: Conversation, expectation: Expectation, ask: Ask) -> Output:
    """Let the engine drive. Tools answer from the recording, and the user says what they said then."""
    tools, calls_left = RecordedTools(recording), len(steps(recording)) + SPARE_CALLS
    needs_answer = any(check.type not in ("agreement", "tool_call") for check in expectation.required)
    history, *later = turns(recording)
    opening = len(history)
    while calls_left := calls_left - 1:
        reply = _usable(ask(history, recording.tools, _parameters(recording)))
        history.append(reply)
        unanswered, closed, unrecorded = False, False, []
        for call in reply.tool_calls:
            result, closes = tools.result(call.function), tools.closes(call.function)
            if result is None and not closes:
                unrecorded.append(call.function)
            if result is not None:
                history.append(Message(role="tool", tool_call_id=call.id, content=result))
            unanswered |= result is None
            closed |= closes and not later and (is_handoff(call.function.name) or not needs_answer)
        if unrecorded:
            # A call that the case wants must not hide one beside it that it does not.
            divergence = min(unrecorded, key=lambda call: is_wanted(call, expectation))
            return Output(messages=tuple(history[opening:]), divergence=divergence)
        if unanswered or closed or not (reply.tool_calls or later):
            return Output(messages=tuple(history[opening:]))
        if not reply.tool_calls:
            history += later.pop(0)
    raise Fault("model_failed", "too_many_calls")


def _parameters(recording: Conversation) -> dict[str, Any]:
    # A forced tool choice belonged to one call, and the recording does not say to which.
    several = len(steps(recording)) > 1
    return {
        key: value for key, value in recording.parameters.items() if not (several and key == "tool_choice")
    }


def _usable(reply: Message) -> Message:
    if not (reply.tool_calls or (reply.content or "").strip()):
        raise Fault("model_failed", "empty_reply")
    if any(not call.function.name or arguments_of(call.function) is None for call in reply.tool_calls):
        raise Fault("model_failed", "malformed_tool_call")
    return reply
