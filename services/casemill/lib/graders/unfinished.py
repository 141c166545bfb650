"""Outputs that end before the candidate had its say, and the checks that they leave unexercised."""

from collections.abc import Iterator

from casemill.lib.graders import rules
from casemill.lib.graders.calls import among, is_handoff
from casemill_contracts.chat import Conversation, FunctionCall, Message
from casemill_contracts.checks import Check, Expectation
from casemill_contracts.outputs import Output

NOT_EXERCISED = "not exercised: "
"""Begins the note of a grade that would have passed only because the output ended early."""

_NO_STEP = "no recorded step follows its call to "
_DONE_ONCE = ("tool_call", "tool_order", "phrase", "regex", "refusal", "evidence")
"""When such a required check is met, nothing that follows can undo it."""


def why_unexercised(check: Check, required: bool, output: Output, recording: Conversation) -> str:
    """Why the output cannot show that it meets this check; empty if it can."""
    # A limit on calls forbids something, and the user's function may.
    may_forbid = check.type == "python" or (check.type == "tool_count" and check.max is not None)
    if required and not may_forbid:
        return "" if check.type in (*_DONE_ONCE, "tool_count") else _stopped(output)
    if check.type == "evidence" and output.retrievals is None:
        return ""  # the passages are the recording's, however the output goes on
    return unseen(output, recording) or _in_side_exchange(check, output, recording)


def why_no_ending(output: Output, recording: Conversation) -> str:
    """Why nobody can tell how the output would have ended; empty if it did end."""
    return "" if rules.ending_of(output, recording) == "handoff" else unseen(output, recording)


def leaves_unexercised(output: Output, expectation: Expectation, recording: Conversation) -> bool:
    asked = rules.asked(expectation, rules.ending_of(output, recording))
    return bool(expectation.outcomes and why_no_ending(output, recording)) or any(
        why_unexercised(check, required, output, recording) for check, required in asked
    )


def _hands_off(reply: Message) -> bool:
    """A person takes over, so nothing more is to come from the candidate."""
    return any(is_handoff(call.function.name) for call in reply.tool_calls)


def _stopped(output: Output) -> str:
    if output.truncated:
        return "a reply was cut off"
    if output.divergence and not any(map(_hands_off, output.replies[-1:])):
        return f"stopped at {output.divergence.name}, which has no recorded result"
    return ""


def held_up(output: Output, expectation: Expectation, recording: Conversation) -> str:
    """Why replay, and not the candidate, may be to blame for something that it has not done; empty if not."""
    if output.divergence:
        return _stopped(output)
    # A step shows nothing of what follows a new call. Only a call that the case asks for is an excuse.
    for call in _strays(output, recording):
        if any(_asks_for(check, call) for check in expectation.required):
            return _NO_STEP + call.name
    return ""


def _asks_for(check: Check, call: FunctionCall) -> bool:
    if check.type == "tool_call" or (check.type == "tool_count" and check.min):
        return rules.matches(call, check)
    return check.type == "tool_order" and call.name in check.names


def _strays(output: Output, recording: Conversation) -> Iterator[FunctionCall]:
    """Only a call that production made then or later is followed by a step that holds its result."""
    recorded = Output.recorded(recording).replies
    for at, reply in enumerate(output.replies if output.stepwise else ()):
        due = [call.function for each in recorded[at:] for call in each.tool_calls]
        if not _hands_off(reply):
            yield from (call.function for call in reply.tool_calls if not among(call.function, due))


def unseen(output: Output, recording: Conversation) -> str:
    """Why some of what the candidate would have done was never seen."""
    if stopped := _stopped(output):
        return stopped
    if stray := next(_strays(output, recording), None):
        return _NO_STEP + stray.name
    recorded = Output.recorded(recording)
    for last in output.replies[-1:]:
        if last.tool_calls and not _hands_off(last) and not _caught_up(output, recorded):
            return f"stopped at {last.tool_calls[0].function.name}, before the recording's end"
    return ""


def _caught_up(output: Output, recorded: Output) -> bool:
    """A case reaches as far as its recording, so an output that came as far may stop at a call too."""
    made = output.calls
    calls = (call.function for reply in recorded.replies for call in reply.tool_calls)
    return _turns(output) >= _turns(recorded) and all(among(call, made) for call in calls)


def _turns(output: Output) -> int:
    """How many of the user's later messages it replied to."""
    last = max((i for i, each in enumerate(output.messages) if each.role == "assistant"), default=0)
    return sum(message.role == "user" for message in output.messages[:last])


def _in_side_exchange(check: Check, output: Output, recording: Conversation) -> str:
    """A trajectory asks no side exchange again. An agent, which reports its retrievals, makes its own."""
    if output.stepwise or output.retrievals is not None:
        return ""
    aside = [call.function for exchange in recording.side_exchanges for call in exchange.reply.tool_calls]
    if check.type == "tool_order":
        made = any(call.name in check.names for call in aside)
    elif check.type == "tool_call" or check.type == "tool_count":
        made = any(rules.matches(call, check) for call in aside)
    else:
        return ""
    asked_by_steps = "production made this call in a side exchange, which only step mode asks again"
    return asked_by_steps if made else ""
