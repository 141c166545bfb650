"""Putting one case to the user's own function."""

import asyncio
import inspect
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from pydantic_core import to_json

from casemill.calls.replay import RunCalls
from casemill.lib.errors import BadInput, CasemillError
from casemill_contracts.api.functions import (
    Action,
    Actions,
    Answered,
    Called,
    Crashed,
    Reaction,
    Retrieved,
    TurnInput,
)
from casemill_contracts.api.replay import RunResult
from casemill_contracts.chat import FunctionCall, Retrieval

_ERROR_CHARACTERS = 10_000
_BUSY = (408, 429, 500, 502, 503, 504, 529)


class ToolError(Exception):
    """The case's stub answers this call with an error."""


class _Stop(BaseException):
    """Not an `Exception`, which frameworks catch and hand to the model as a tool's result."""


class Turn:
    """One turn of a case, for your function to answer with text.

    def answer(turn):
        order = turn.call("get_order", order=1042)
        return ask_the_model(turn.messages, order)
    """

    def __init__(self, given: TurnInput, act: Callable[[Action], Reaction]) -> None:
        messages = [each.to_openai() for each in given.messages]
        has_prompt = bool(messages) and messages[0]["role"] in ("system", "developer")
        self.system_prompt: str | None = messages[0]["content"] if has_prompt else None
        """The one that production had."""
        self.messages: list[dict[str, Any]] = messages[has_prompt:]
        """The conversation so far in OpenAI's chat form, without the system prompt."""
        self.tools: list[dict[str, Any]] = given.tools
        """The recorded definitions of the tools, in OpenAI's form."""
        self.retrievals: list[dict[str, Any]] = [each.model_dump(mode="json") for each in given.retrievals]
        """What production retrieved."""
        self._act = act

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None, /, **named: Any) -> str:
        """The recorded or stubbed result of a tool. If there is none, your function is stopped here."""
        text = arguments if isinstance(arguments, str) else to_json({**(arguments or {}), **named}).decode()
        reply = self._act(Called(call=FunctionCall(name=name, arguments=text or "{}"))).tool
        assert reply is not None
        if reply.error:
            raise ToolError(reply.text)
        return reply.text

    def retrieved(self, query: str, passages: Sequence[Mapping[str, Any]], index_version: str = "") -> None:
        """Say what your retriever found, for checks of retrieval. A passage has `id`, `text` and `score`."""
        fields = {"query": query, "passages": passages, "index_version": index_version}
        self._act(Retrieved(retrieval=Retrieval.reported(fields)))


Answer = Callable[[Turn], str | Awaitable[str]]


class Play:
    """One attempt. Tools may be called from several threads."""

    def __init__(self, runs: RunCalls, run_id: str, case_id: str, attempt: int) -> None:
        self._runs, self._run_id, self._case_id, self._attempt = runs, run_id, case_id, attempt
        self._actions: list[Action] = []
        self._lock = threading.Lock()
        self._lost: CasemillError | None = None
        self._seconds, self._since = 0.0, time.monotonic()
        self.crash: Exception | None = None
        """What the function raised."""
        self.last = self._send()

    def with_(self, function: Answer) -> RunResult:
        while self.last.result is None:
            assert self.last.turn is not None
            action = self._answer(function, Turn(self.last.turn, self._act))
            if self._lost:  # even if the function caught it: our outage is not its failure
                raise self._lost
            if action and self.last.result is None:
                self._actions.append(action)
                self.last = self._send()
        return self.last.result

    def _answer(self, function: Answer, turn: Turn) -> Action | None:
        try:
            answer: object = function(turn)
            if inspect.isawaitable(answer):
                answer = _awaited(answer)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if self._lost or self.last.result:  # our own stop, however a framework wrapped it
                return None
            if not isinstance(error, Exception):
                raise
            self.crash = error
            return Crashed(
                error=_sendable(f"{type(error).__name__}: {error}"[:_ERROR_CHARACTERS]),
                outage=_is_outage(error),
            )
        if not (isinstance(answer, str | None) or self._lost or self.last.result):
            raise BadInput(
                f"The function must return its answer as text, and gave a {type(answer).__name__}."
            )
        return Answered(text=_sendable(answer) if isinstance(answer, str) else "")

    def _act(self, action: Action) -> Reaction:
        with self._lock:
            if not (self._lost or self.last.result):
                self._actions.append(action)
                try:
                    self.last = self._send()
                except CasemillError as error:
                    self._lost = error
            if self._lost or self.last.result:
                raise _Stop
            return self.last

    def _send(self) -> Reaction:
        self._seconds += time.monotonic() - self._since
        done = Actions(
            case_id=self._case_id,
            attempt=self._attempt,
            actions=self._actions,
            latency_ms=round(self._seconds * 1000, 2),
        )
        try:
            return self._runs.play(self._run_id, done)
        finally:
            self._since = time.monotonic()


def _is_outage(error: BaseException | None) -> bool:
    """By what model providers' libraries have in common: a refused connection, a timeout, or a busy server's status."""
    seen = []
    while error and error not in seen:
        status = getattr(error, "status_code", None)
        if isinstance(error, ConnectionError | TimeoutError | socket.gaierror) or status in _BUSY:
            return True
        seen.append(error)
        error = error.__cause__ or error.__context__
    return False


def _sendable(text: str) -> str:
    """A model's reply may end in half an emoji."""
    return text.encode(errors="replace").decode()


def _awaited(answer: Awaitable[object]) -> object:
    async def main() -> object:
        return await answer

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # as in a notebook or an async test, whose loop waits for us
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(copy_context().run, asyncio.run, main()).result()
    return asyncio.run(main())
