"""Cutting a recording at the turn or step that its label marks. Nothing here touches the store."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import ValidationError

from casemill.lib.graders.calls import arguments_of, identity, is_write, recorded_results
from casemill.lib.graders.passages import in_prompt
from casemill.lib.graders.rules import is_wanted
from casemill.review.labeling.public import LabelRow
from casemill_contracts.chat import Conversation, Exchange, Message
from casemill_contracts.checks import Expectation
from casemill_contracts.stubs import MOST_STUBS, Stub


class Cut(NamedTuple):
    conversation: Conversation
    stubs: tuple[Stub, ...] = ()
    """Tool results that production got only after the marked turn."""


def cut(whole: Conversation, label: LabelRow | None) -> Cut:
    """The input ends before the marked message, and the recording with its turn.

    The rest of that turn stays, since its tool results answer a candidate on its way to the answer.
    """
    at, messages = label.wrong_at if label else None, whole.messages
    if label is None or at is None or at >= len(messages) or messages[at].role != "assistant":
        return Cut(whole)
    end = _end_of_turn(messages, at)
    kept, is_last = messages[:end], end == len(messages)
    is_all = is_last and at == len(whole.opening)
    # Neither a retrieval nor a side exchange says when it happened, so its text must show that it belongs.
    fitting = {
        "messages": kept,
        "history_length": at,
        "setups": tuple(setup for setup in whole.setups if is_last or setup.at < end),
        "retrievals": tuple(each for each in whole.retrievals if is_last or in_prompt(each.passages, kept)),
        "side_exchanges": whole.side_exchanges if is_all else _behind(kept[at:], whole.side_exchanges),
        "error_message": whole.error_message if is_last else None,
    }
    stubs = tuple(_later_results(whole, at, end, label.checks or Expectation()))
    return Cut(whole.model_copy(update=fitting), stubs[:MOST_STUBS])


def _end_of_turn(messages: Sequence[Message], start: int) -> int:
    """After the first reply that calls no tool, or else where the user speaks again."""
    for at in range(start, len(messages)):
        if messages[at].role == "user":
            return at
        if messages[at].role == "assistant" and not messages[at].tool_calls:
            return at + 1
    return len(messages)


def _behind(messages: Sequence[Message], exchanges: Sequence[Exchange]) -> tuple[Exchange, ...]:
    """The calls of the sub-agents whose answers are tool results among these messages."""
    results = {(each.content or "").strip() for each in messages if each.role == "tool"} - {""}
    ends = [each.prompt for each in exchanges if (each.reply.content or "").strip() in results]
    return tuple(each for each in exchanges if any(end[: len(each.prompt)] == each.prompt for end in ends))


def _later_results(whole: Conversation, start: int, end: int, checks: Expectation) -> Iterator[Stub]:
    """A candidate may rightly do sooner what production did later.

    A read that follows a write shows a state that the case has not reached, so it is left out.
    """
    written, seen = False, set()
    for at, call, result in recorded_results(whole):
        written |= at >= start and is_write(call.name)
        fits = is_wanted(call, checks) or not written
        if at >= end and fits and result is not None and identity(call) not in seen:
            seen.add(identity(call))
            with suppress(ValidationError):  # such as arguments that are no JSON object
                yield Stub(name=call.name, arguments=arguments_of(call), result=result)
