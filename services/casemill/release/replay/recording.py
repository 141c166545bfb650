"""A recording as replay uses it: its steps, its turns, and its tool results."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from casemill.lib.graders.calls import identity, is_write, recorded_results, same_intent
from casemill_contracts.chat import Conversation, FunctionCall, Message


def steps(recording: Conversation) -> list[int]:
    """The length of the prompt of each model call, with one at the end if production never answered."""
    messages = recording.messages
    found = [i for i in range(recording.history_length, len(messages)) if messages[i].role == "assistant"]
    unanswered = not found or recording.error_message is not None
    return [*found, len(messages)] if unanswered and messages and messages[-1].role != "assistant" else found


def system_prompt(messages: Sequence[Message]) -> str | None:
    """Only the first message is one. Later system messages often carry retrieved passages."""
    return next((each.content or "" for each in messages[:1] if each.role in ("system", "developer")), None)


class Turn(NamedTuple):
    position: int
    """Of its first reply."""
    given: list[Message]


def turns(recording: Conversation) -> Iterator[Turn]:
    """First the opening, then what the user said next, or nothing where the application went on by itself."""
    first, *later = steps(recording)
    yield Turn(first, list(recording.messages[:first]))
    for previous, step in zip([first, *later], later, strict=False):
        given = [each for each in recording.messages[previous + 1 : step] if each.role != "tool"]
        goes_on = recording.setup_at(step).at == step and not recording.messages[previous].tool_calls
        if goes_on or any(message.role == "user" for message in given):
            yield Turn(step, given)


class RecordedTools:
    """Answers tool calls from a recording. No tool is ever run, and no result is made up."""

    def __init__(self, recording: Conversation) -> None:
        recorded = recorded_results(recording)
        self._steps = steps(recording)
        start, last_step = recording.history_length, self._steps[-1]
        self.reached = 0
        """The position of the reply that follows the latest result given."""
        self._unused = [(call, text, at) for at, call, text in recorded if at >= start and text is not None]
        self._read = {
            identity(call): text
            for at, call, text in recorded
            if at < start and text is not None and not is_write(call.name)
        }
        self._closing = [call for at, call, _ in recorded if at == last_step]

    def result(self, call: FunctionCall) -> str | None:
        """Each result is given once and in order, but a read may be repeated."""
        wanted = identity(call)
        match = next((each for each in self._unused if identity(each[0]) == wanted), None)
        # Other wording cannot change what a write, or a tool that returns nothing, gives back.
        blind = (each for each in self._unused if is_write(call.name) or not each[1])
        match = match or next((each for each in blind if same_intent(each[0], call)), None)
        if match is None:
            return self._read.get(wanted)
        self._unused.remove(match)
        self.reached = max(self.reached, next((at for at in self._steps if at > match[2]), match[2]))
        if not is_write(call.name):
            self._read[wanted] = match[1]
        return match[1]

    def closes(self, call: FunctionCall) -> bool:
        """Whether the recording itself ends with this call."""
        return any(same_intent(recorded, call) for recorded in self._closing)
