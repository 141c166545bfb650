"""The recording's side of a conversation with the user's own agent, be that a command or a function."""

from casemill.lib.engines.faults import Fault
from casemill.lib.engines.workarounds import short_id
from casemill.lib.graders.calls import is_handoff
from casemill.release.replay.modes import SPARE_CALLS
from casemill.release.replay.recording import turns
from casemill.release.replay.screen import Screen
from casemill.release.replay.tool_results import ToolResult, ToolResults
from casemill_contracts.chat import Conversation, FunctionCall, Message, Retrieval, ToolCall
from casemill_contracts.outputs import Output

_CALLS_PER_MESSAGE = 4


class EndOfRecording(Exception):
    """The recording has nothing to say to what the agent did last."""


class Dialogue:
    """An agent answers for what it says and calls, not for what its engine told it."""

    def __init__(self, recording: Conversation, screen: Screen, tools: ToolResults) -> None:
        self.recording, self._screen, self._tools = recording, screen, tools
        self._leaks: set[str] = set()
        self.history, *self._later = (turn.given for turn in turns(recording) if turn.given)
        self.retrievals: list[Retrieval] = []
        self._opening = len(self.history)
        self._calls_left = _CALLS_PER_MESSAGE * (len(recording.messages) + tools.extra_calls) + SPARE_CALLS
        self._divergence: FunctionCall | None = None

    def count_call(self) -> None:
        self._calls_left -= 1
        if self._calls_left < 0:
            raise Fault("model_failed", "too_many_calls")

    def answer(self, text: str) -> None:
        """The user says what they said then."""
        if not text.strip():
            raise Fault("model_failed", "empty_reply")
        self._add(Message(role="assistant", content=text))
        if not self._later:
            raise EndOfRecording
        self.history += self._later.pop(0)

    def use_tool(self, function: FunctionCall) -> ToolResult:
        call = ToolCall(id=short_id(len(self.history)), function=function)
        self._add(Message(role="assistant", tool_calls=(call,)))
        function = self.history[-1].tool_calls[0].function
        result = self._tools.result(function, len(self.history) - self._opening)
        closes = self._tools.recorded.closes(function)
        if result is None:
            self._divergence = None if closes else function
            raise EndOfRecording
        self.history.append(Message(role="tool", tool_call_id=call.id, content=result.text))
        if closes and not result.error and is_handoff(function.name):
            raise EndOfRecording
        return result

    def _add(self, message: Message) -> None:
        redacted, leaks = self._screen.message(message, deep=True)
        self.history.append(redacted)
        self._leaks.update(leaks)

    def output(self) -> Output:
        return Output(
            messages=tuple(self.history[self._opening :]),
            divergence=self._divergence,
            supplied=tuple(self._tools.supplied),
            leaks=tuple(sorted(self._leaks)),
            # Never the recorded retrievals: they would vouch for an index that the agent may have left behind.
            retrievals=tuple(map(self._screen.retrieval, self.retrievals)),
        )
