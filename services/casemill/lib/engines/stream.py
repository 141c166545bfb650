"""Reading an engine's streamed reply, and timing it."""

import re
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError
from pydantic_core import to_json

from casemill.lib.engines.completion import Completion, Thinking
from casemill.lib.engines.faults import Fault
from casemill.lib.engines.refusals import fault_of
from casemill_contracts.chat import FunctionCall, Message, ToolCall

MAX_REPLY_BYTES = 32 * 1024 * 1024
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource")
_CUT_OFF = ("length", "model_length", "content_filter")


class _Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    signature: str | None = Field(
        None, validation_alias=AliasPath("extra_content", "google", "thought_signature")
    )


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Delta(BaseModel):
    content: str | list[_Part] | None = None
    """Mistral's reasoning models send parts."""
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_Call] | None = None

    @property
    def text(self) -> str | None:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or self.refusal


class _Choice(BaseModel):
    delta: _Delta | None = Field(None, validation_alias=AliasChoices("delta", "message"))
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(None, ge=0, lt=2**40)
    completion_tokens: int | None = Field(None, ge=0, lt=2**40)
    total_tokens: int | None = Field(None, ge=0, lt=2**40)

    @property
    def output_tokens(self) -> int | None:
        """Gemini and xAI charge for reasoning, and count it only in the total."""
        if self.prompt_tokens is None or self.total_tokens is None:
            return self.completion_tokens
        return max(self.completion_tokens or 0, self.total_tokens - self.prompt_tokens)


class _Chunk(BaseModel):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    object: Any = None
    code: Any = None

    def error_status(self) -> int | None:
        """The status that the engine would have answered with, had it not sent 200 already."""
        if not self.error and self.object != "error":
            return None
        error = self.error if isinstance(self.error, dict) else {"code": self.code}
        for name in ("code", "status", "status_code"):
            if re.fullmatch(r"[45]\d\d", code := str(error.get(name))):
                return int(code)
        kind = f"{error.get('type')} {error.get('code')}".lower().replace("_", "")
        return (
            429 if "ratelimit" in kind else 400 if "invalidrequest" in kind or "badrequest" in kind else 500
        )


class ReplyStream:
    """One reply as it arrives. An engine that ignores `stream` sends it as a single chunk."""

    def __init__(self, started: float, timeout: float, max_characters: int | None) -> None:
        self._started, self._deadline, self._max_characters = started, started + timeout, max_characters
        self._text: list[str] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: dict[str, dict[str, Any]] = {}
        self._characters = 0
        self._calls: list[dict[str, Any]] = []
        self._model, self._finish_reason, self._usage = "", "", _Usage()
        self._first_token: float | None = None

    def read(self, body: Iterable[bytes], *, streamed: bool) -> Completion:
        pieces = self._bounded(body)
        whole = not streamed
        for data in _events(pieces) if streamed else [b"".join(pieces)]:
            if data == b"[DONE]":
                whole = True
                continue
            self._take(data)
            if self._max_characters and self._characters > self._max_characters and streamed:
                self._finish_reason = "length"  # closing the connection stops the engine
                break
        if self._finish_reason in _BROKEN_OFF or not (self._finish_reason or (whole and self._first_token)):
            raise Fault("infra_failed", "bad_reply", "the reply ended before it was complete")
        return self._completion(streamed)

    def _bounded(self, body: Iterable[bytes]) -> Iterator[bytes]:
        size = 0
        for piece in body:
            size += len(piece)
            if size > MAX_REPLY_BYTES:
                raise Fault("model_failed", "reply_too_large")
            if time.monotonic() > self._deadline:
                raise Fault("timeout", "timeout")
            yield piece

    def _take(self, data: bytes) -> None:
        try:
            chunk = _Chunk.model_validate_json(data)
        except ValidationError:
            raise Fault("infra_failed", "bad_reply", "the reply is not a chat completion") from None
        if status := chunk.error_status():
            said = to_json(chunk.error) if chunk.error else data
            raise fault_of(status, said)
        self._model, self._usage = chunk.model or self._model, chunk.usage or self._usage
        for choice in (chunk.choices or [])[:1]:
            self._finish_reason = choice.finish_reason or self._finish_reason
            if not (delta := choice.delta):
                continue
            if text := delta.text:
                self._text.append(text)
                self._characters += len(text)
            for call in delta.tool_calls or ():
                self._take_call(call)
            if reasoning := delta.reasoning_content or delta.reasoning:
                field = "reasoning_content" if delta.reasoning_content else "reasoning"
                self._reasoning.setdefault(field, []).append(reasoning)
            for piece in delta.reasoning_details or ():
                self._take_detail(piece)
            if delta.content or text or reasoning or delta.tool_calls:
                self._first_token = self._first_token or time.monotonic()

    def _take_detail(self, piece: dict[str, Any]) -> None:
        """A block of reasoning comes in pieces, whose texts add up and whose last has the signature."""
        key = str([piece.get("type"), piece.get("index"), len(self._details) if "data" in piece else None])
        block = self._details.setdefault(key, {})
        for name, value in piece.items():
            adds_up = name in ("text", "summary") and isinstance(value, str)
            block[name] = f"{block.get(name) or ''}{value}" if adds_up else value or block.get(name, value)

    def _take_call(self, piece: _Call) -> None:
        function = piece.function or _Function()
        call = next((each for each in reversed(self._calls) if each["index"] == piece.index), None)
        # Some engines number no call, or give every call the index 0.
        if call is None or (
            function.name and (piece.index is None or piece.id not in (None, "", call["id"]))
        ):
            call = {"index": piece.index, "id": piece.id, "name": "", "arguments": [], "signature": ""}
            self._calls.append(call)
        arguments = function.arguments or ""
        call["name"] = call["name"] or function.name or ""
        call["signature"] = piece.signature or call["signature"]
        call["arguments"].append(arguments if isinstance(arguments, str) else to_json(arguments).decode())
        self._characters += len(call["arguments"][-1])

    def _completion(self, streamed: bool) -> Completion:
        calls = tuple(
            ToolCall(
                id=call["id"] or "",
                function=FunctionCall(name=call["name"], arguments="".join(call["arguments"]) or "{}"),
            )
            for call in self._calls
        )
        field, reasoning = next(iter(self._reasoning.items()), ("reasoning_content", []))
        thinking = Thinking(
            field=field,
            text="".join(reasoning),
            signatures=tuple(call["signature"] for call in self._calls),
            details=tuple(self._details.values()),
        )
        first = self._first_token if streamed else None
        return Completion(
            reply=Message(role="assistant", content="".join(self._text) or None, tool_calls=calls),
            thinking=thinking,
            truncated=self._finish_reason in _CUT_OFF,
            model=self._model,
            input_tokens=self._usage.prompt_tokens,
            output_tokens=self._usage.output_tokens,
            latency_ms=(time.monotonic() - self._started) * 1000,
            first_token_ms=first and (first - self._started) * 1000,
        )


def _events(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each server-sent event. Engines put each on one line."""
    line = bytearray()
    for piece in chain(pieces, [b"\n"]):
        *ends, rest = piece.split(b"\n")
        for end in ends:
            line += end
            if line.startswith(b"data:") and (data := line[5:].strip()):
                yield bytes(data)
            elif line.startswith(b"error:"):  # as llama.cpp has sent them
                yield b'{"error":%b}' % bytes(line[6:])
            line.clear()
        line += rest
