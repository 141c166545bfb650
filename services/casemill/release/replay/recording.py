"""A recording as replay uses it: its steps, its turns, and its tool results."""

from collections.abc import Iterator

from casemill.lib.graders.calls import identity, is_write, recorded_results, same_intent
from casemill_contracts.chat import Conversation, FunctionCall, Message


def steps(recording: Conversation) -> list[int]:
    """The length of the prompt of each model call, with one at the end if production never answered."""
    messages = recording.messages
    found = [i for i in range(recording.history_length, len(messages)) if messages[i].role == "assistant"]
    unanswered = not found or recording.error_message is not None
    return [*found, len(messages)] if unanswered and messages and messages[-1].role != "assistant" else found


def turns(recording: Conversation) -> Iterator[list[Message]]:
    """What was given before each turn: first the opening, then what the user said next."""
    first, *later = steps(recording)
    yield list(recording.messages[:first])
    for previous, step in zip([first, *later], later, strict=False):
        given = [each for each in recording.messages[previous + 1 : step] if each.role != "tool"]
        if any(message.role == "user" for message in given):
            yield given


class RecordedTools:
    """Answers tool calls from a recording. No tool is ever run, and no result is made up."""

    def __init__(self, recording: Conversation) -> None:
        recorded = recorded_results(recording)
        start, last_step = recording.history_length, steps(recording)[-1]
        self._unused = [(call, text) for at, call, text in recorded if at >= start and text is not None]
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
        if not is_write(call.name):
            self._read[wanted] = match[1]
        return match[1]

    def closes(self, call: FunctionCall) -> bool:
        """Whether the recording itself ends with this call."""
        return any(same_intent(recorded, call) for recorded in self._closing)
