"""The two ways to put a case to an engine."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from casemill.lib.engines.faults import Fault
from casemill.lib.graders.calls import arguments_of, is_handoff
from casemill.lib.graders.rules import is_wanted
from casemill.release.replay.history import History
from casemill.release.replay.recording import steps, turns
from casemill.release.replay.tool_results import ToolResults
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Output

SPARE_CALLS = 10
"""How many more calls than production made an attempt may make."""
_OF_CALLS = ("agreement", "tool_call", "tool_order", "tool_count")


class Ask(Protocol):
    def __call__(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]], parameters: Mapping[str, Any]
    ) -> Message: ...


AskAs = Callable[[str], Ask]
"""Asks in the place of the agent of this name."""


def by_step(recording: Conversation, ask: Ask, ask_other: AskAs) -> Output:
    """Ask each recorded model call again, with what production gave it. `ask` is for the first agent's."""
    messages, positions = recording.messages, steps(recording)
    produced: list[Message] = []
    for position, following in zip(positions, [*positions[1:], 0], strict=True):
        produced.append(_reply(recording, position, recording.prompt_at(position), ask, ask_other))
        produced += messages[position + 1 : following]
    sides = [
        ask_other(each.agent)(
            each.prompt, each.tools or (recording.tools if each.reply.tool_calls else ()), each.parameters
        )
        for each in recording.side_exchanges
    ]
    return Output(messages=tuple(produced), side_replies=tuple(sides), stepwise=True)


def by_trajectory(
    recording: Conversation,
    expectation: Expectation,
    ask: Ask,
    ask_other: AskAs,
    tools: ToolResults | None = None,
) -> Output:
    """Let the engine drive. The user says what they said then, once after each answer and never more."""
    tools = tools or ToolResults(recording, expectation)
    calls_left = len(steps(recording)) + SPARE_CALLS + tools.extra_calls
    needs_answer = any(check.type not in _OF_CALLS for check in expectation.required)
    opening, *later = turns(recording)
    history = History(recording, opening.position)
    produced = history.produced
    while calls_left := calls_left - 1:
        reply = _reply(recording, history.position, history.prompt(), ask, ask_other)
        produced.append(reply)
        unanswered, closed, unrecorded = False, False, []
        for call in reply.tool_calls:
            result, closes = tools.result(call.function, len(produced)), tools.recorded.closes(call.function)
            if result is None and not closes:
                unrecorded.append(call.function)
            if result is not None:
                produced.append(Message(role="tool", tool_call_id=call.id, content=result.text))
            unanswered |= result is None
            closes &= result is None or result.recorded
            closed |= closes and not later and (is_handoff(call.function.name) or not needs_answer)
        if unrecorded:
            # A call that the case wants must not hide one beside it that it does not.
            divergence = min(unrecorded, key=lambda call: is_wanted(call, expectation))
            return Output(messages=tuple(produced), divergence=divergence, supplied=tuple(tools.supplied))
        if unanswered or closed or not (reply.tool_calls or later):
            return Output(messages=tuple(produced), supplied=tuple(tools.supplied))
        if reply.tool_calls:
            # A result from a later turn does not bring that turn on.
            history.reach(min([tools.recorded.reached, *(each.position - 1 for each in later[:1])]))
        else:
            turn = later.pop(0)
            produced += turn.given
            history.reach(turn.position)
    raise Fault("model_failed", "too_many_calls")


def _reply(
    recording: Conversation, position: int, prompt: Sequence[Message], ask: Ask, ask_other: AskAs
) -> Message:
    """As the agent that had the word at this place of the recording."""
    setup, parameters = recording.setup_at(position), recording.parameters_at(position)
    # A forced tool choice may have belonged to just one of the calls that share the setup.
    if (
        "tool_choice" in parameters
        and sum(recording.setup_at(each).at == setup.at for each in steps(recording)) > 1
    ):
        parameters = {key: value for key, value in parameters.items() if key != "tool_choice"}
    asking = ask if setup.agent == recording.agent else ask_other(setup.agent)
    return _usable(asking(prompt, recording.tools_at(position), parameters))


def _usable(reply: Message) -> Message:
    if not (reply.tool_calls or (reply.content or "").strip()):
        raise Fault("model_failed", "empty_reply")
    if any(not call.function.name or arguments_of(call.function) is None for call in reply.tool_calls):
        raise Fault("model_failed", "malformed_tool_call")
    return reply
