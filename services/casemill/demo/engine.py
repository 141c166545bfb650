"""A scripted OpenAI-compatible engine on loopback: a Python function stands in for the model."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Reply:
    content: str | None = None
    tool_calls: Sequence[tuple[str, Mapping[str, Any] | str]] = ()
    """Each is a tool's name and its arguments."""
    finish_reason: str | None = None
    model: str | None = None
    """What the engine reports; by default what was asked for."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """More of the message, such as its reasoning."""
    call_fields: Mapping[str, Any] = field(default_factory=dict)
    """More of its first tool call, such as a signature."""


@dataclass(frozen=True)
class Fault:
    status: int
    message: str = "scripted fault"
    headers: Mapping[str, str] = field(default_factory=dict)
    code: str | None = None
    in_stream: bool = False
    """Whether it comes as an event of a reply whose status is 200."""


Script = Callable[[dict[str, Any]], Reply | Fault | str]
"""From the JSON of a chat request to what the engine does with it."""


class ScriptedEngine(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, script: Script, latency: float, slots: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.latency, self.slots = script, latency, threading.Semaphore(slots)
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        self.chat_template = "scripted"
        self.requests: list[dict[str, Any]] = []
        self.targets: set[str] = set()
        self.keys: set[tuple[str, str]] = set()
        """Each header that held a key, with its value."""


@contextmanager
def scripted_engine(script: Script, *, latency: float = 0, slots: int = 64) -> Iterator[ScriptedEngine]:
    with ScriptedEngine(script, latency, slots) as engine:
        threading.Thread(target=engine.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield engine
        finally:
            engine.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedEngine
    connection: socket.socket

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        found = self.path == "/props"  # as llama.cpp has it
        self._send(
            200 if found else 404, json.dumps({"chat_template": self.server.chat_template} if found else {})
        )

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.targets.add(self.path)
        self.server.keys |= {
            (name, key) for name in ("Authorization", "api-key") if (key := self.headers[name])
        }
        if objection := next(_objections(request), None):
            self._refuse(Fault(400, objection))
            return
        with self.server.slots:
            time.sleep(self.server.latency)
            reply = self.server.script(request)
        if isinstance(reply, Fault):
            self._refuse(reply)
            return
        completion = _completion(request, Reply(reply) if isinstance(reply, str) else reply)
        if request.get("stream"):
            events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in _chunks(completion))
            self._send(200, events + "data: [DONE]\n\n", {"Content-Type": "text/event-stream"})
        else:
            self._send(200, json.dumps(completion))

    def _refuse(self, fault: Fault) -> None:
        body = json.dumps({"error": {"message": fault.message, "code": fault.code or fault.status}})
        if fault.in_stream:
            self._send(200, f"data: {body}\n\ndata: [DONE]\n\n", {"Content-Type": "text/event-stream"})
        else:
            self._send(fault.status, body, fault.headers)

    def _send(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        body = text.encode()
        self.send_response(status)
        standard = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in {**standard, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _objections(request: dict[str, Any]) -> Iterator[str]:
    """What OpenAI refuses, whatever the model."""
    messages, open_calls = request["messages"], set[str]()
    if (
        request.get("response_format") == {"type": "json_object"}
        and "json" not in json.dumps(messages).lower()
    ):
        yield "'messages' must contain the word 'json' to use 'response_format' of type 'json_object'."
    if {"max_tokens", "max_completion_tokens"} <= request.keys():
        yield "Set only one of 'max_tokens' and 'max_completion_tokens'."
    if "tool_choice" in request and not request.get("tools"):
        yield "'tool_choice' is only allowed when 'tools' are specified."
    for number, message in enumerate(messages):
        if message["role"] != "tool":
            open_calls = {call["id"] for call in message.get("tool_calls", ())}
        elif message.get("tool_call_id") not in open_calls:
            yield "A message with role 'tool' must answer a preceding message with 'tool_calls'."
        if any(len(each) > 40 for each in open_calls):
            yield f"Invalid 'messages[{number}].tool_calls[0].id': string too long."


def _completion(request: dict[str, Any], reply: Reply) -> dict[str, Any]:
    calls = [
        {
            "id": f"call_{len(request['messages'])}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for index, (name, given) in enumerate(reply.tool_calls)
    ]
    calls[:1] = [call | dict(reply.call_fields) for call in calls[:1]]
    message = {"role": "assistant", "content": reply.content, **reply.fields} | (
        {"tool_calls": calls} if calls else {}
    )
    finish_reason = reply.finish_reason or ("tool_calls" if calls else "stop")
    read = sum(len(str(each.get("content") or "")) for each in request["messages"]) // 4 + 1
    written = len(reply.content or "") // 4 + 10 * len(calls) + 1
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.model or request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _chunks(completion: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The same completion in pieces, with text and arguments cut in two as a real stream cuts them."""
    [choice] = completion["choices"]
    deltas: list[dict[str, Any]] = [
        {key: value for key, value in choice["message"].items() if key not in ("content", "tool_calls")}
    ]
    if content := choice["message"]["content"]:
        deltas += [{"content": part} for part in _halves(content)]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        first, second = _halves(call["function"]["arguments"])
        opening = call | {"index": index, "function": call["function"] | {"arguments": first}}
        deltas += [
            {"tool_calls": [opening]},
            {"tool_calls": [{"index": index, "function": {"arguments": second}}]},
        ]
    head = completion | {"object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield head | {"choices": [], "usage": completion["usage"]}


def _halves(text: str) -> tuple[str, str]:
    return text[: len(text) // 2], text[len(text) // 2 :]
