"""Putting a case to the user's own agent: one sandboxed process for each turn."""

import select
import time
from collections.abc import Callable

from pydantic_core import to_json

from casemill.lib.engines.faults import Fault, Halted
from casemill.lib.graders.calls import is_handoff
from casemill.platform.settings.settings import Settings
from casemill.release.replay.bridge import Bridge
from casemill.release.replay.modes import SPARE_CALLS, Ask
from casemill.release.replay.prompts import with_system_prompt
from casemill.release.replay.recording import turns
from casemill.release.replay.sandbox import sandboxed, text_of
from casemill.release.replay.tool_results import ToolResult, ToolResults
from casemill_contracts.chat import Conversation, FunctionCall, Message, Retrieval, ToolCall
from casemill_contracts.engine import Engine
from casemill_contracts.outputs import Output

_POLL_SECONDS = 0.02
_CALLS_PER_MESSAGE = 4


class _EndOfRecording(Exception):
    def __init__(self, divergence: FunctionCall | None) -> None:
        self.divergence = divergence


class AgentPlay:
    def __init__(
        self,
        engine: Engine,
        settings: Settings,
        recording: Conversation,
        ask: Ask,
        screen: Callable[[Message], Message],
        tools: ToolResults,
        is_hung_up: Callable[[], bool],
    ) -> None:
        self._engine, self._settings, self._recording = engine, settings, recording
        self._ask, self._screen, self._tools = ask, screen, tools
        self._calls_left = _CALLS_PER_MESSAGE * (len(recording.messages) + tools.extra_calls) + SPARE_CALLS
        self._is_hung_up = is_hung_up
        self._opening = 0
        self._history: list[Message] = []
        self._retrievals: list[Retrieval] = []

    def output(self) -> Output:
        self._history, *later = (turn.given for turn in turns(self._recording) if turn.given)
        self._opening, divergence = len(self._history), None
        try:
            for given in [[], *later]:
                self._history += given
                self._turn()
        except _EndOfRecording as end:
            divergence = end.divergence
        # Never the recorded retrievals: they would vouch for an index that the agent may have left behind.
        retrievals = tuple(self._retrievals)
        return Output(
            messages=tuple(self._history[self._opening :]),
            divergence=divergence,
            supplied=tuple(self._tools.supplied),
            retrievals=retrievals,
        )

    def _turn(self) -> None:
        engine = self._engine
        assert engine.agent is not None
        messages = [each.to_openai() for each in with_system_prompt(self._history, engine.system_prompt)]
        recorded = self._recording.model_dump(include={"tools", "retrievals"})
        stdin = to_json({"messages": messages, "model": engine.model} | recorded)
        deadline = time.monotonic() + engine.timeout_seconds
        with sandboxed(engine.agent, self._settings, stdin, engine.model) as box, select.epoll() as waiting:
            waiting.register(box.listener, select.EPOLLIN)
            while box.process.poll() is None:
                if self._is_hung_up():
                    raise Halted
                if time.monotonic() > deadline:
                    raise Fault("timeout", "timeout")
                if waiting.poll(_POLL_SECONDS):
                    self._calls_left -= 1
                    if self._calls_left < 0:
                        raise Fault("model_failed", "too_many_calls")
                    Bridge(box.listener.accept()[0], self._ask, self._use_tool, self._retrievals.append)
            if code := box.process.returncode:
                last_line = text_of(box.stderr).rpartition("\n")[2]
                raise Fault("model_failed", "agent_crashed", f"exit {code}: {last_line}")
            answer = text_of(box.stdout)
        if not answer:
            raise Fault("model_failed", "empty_reply")
        self._history.append(self._screen(Message(role="assistant", content=answer)))

    def _use_tool(self, function: FunctionCall) -> ToolResult:
        call = ToolCall(id=f"call{len(self._history):05}", function=function)
        self._history.append(self._screen(Message(role="assistant", tool_calls=(call,))))
        function = self._history[-1].tool_calls[0].function
        result = self._tools.result(function, len(self._history) - self._opening)
        closes = self._tools.recorded.closes(function)
        if result is None:
            raise _EndOfRecording(None if closes else function)
        self._history.append(Message(role="tool", tool_call_id=call.id, content=result.text))
        if closes and not result.error and is_handoff(function.name):
            raise _EndOfRecording(None)
        return result
