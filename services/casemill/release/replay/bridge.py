"""All that a sandboxed agent can reach: the engine's chat API, the recorded tools, and a log of retrievals."""

import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socket import socket
from typing import Any
from urllib.parse import unquote

from pydantic_core import from_json, to_json

from casemill.release.replay.modes import Ask
from casemill.release.replay.tool_results import ToolResult
from casemill_contracts.chat import FunctionCall, Media, Message, Retrieval

_MAX_BODY_BYTES = 16 * 1024 * 1024
_MAX_RETRIEVAL_BYTES = 256 * 1024
_TEXT_PARTS = ("text", "input_text", "output_text")


class Bridge(BaseHTTPRequestHandler):
    """Serves one connection. A fault of the engine is raised to the caller, and the agent hears nothing."""

    timeout = 10

    def __init__(
        self,
        connection: socket,
        ask: Ask,
        use_tool: Callable[[FunctionCall], ToolResult],
        note_retrieval: Callable[[Retrieval], None],
    ) -> None:
        self._ask, self._use_tool, self._note_retrieval = ask, use_tool, note_retrieval
        with connection, suppress(ConnectionError):
            super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _MAX_BODY_BYTES:
            self.send_error(413)
            return
        body = self.rfile.read(int(length))
        if self.path == "/v1/chat/completions":
            self._chat(body)
        elif self.path.startswith("/tools/"):
            name, arguments = unquote(self.path.removeprefix("/tools/")), body.decode(errors="replace")
            result = self._use_tool(FunctionCall(name=name, arguments=arguments or "{}"))
            self._send(result.text.encode(), "text/plain", 500 if result.error else 200)
        elif self.path == "/retrievals":
            self._retrieval(body)
        else:
            self.send_error(404, "Only /v1/chat/completions, /tools/NAME and /retrievals exist here")

    def _retrieval(self, body: bytes) -> None:
        if len(body) > _MAX_RETRIEVAL_BYTES:
            self.send_error(413, "A retrieval may have 256 KiB")
            return
        try:
            retrieval = Retrieval.reported(from_json(body))
        except (ValueError, LookupError, TypeError, AttributeError):
            self.send_error(400, "Send query, index_version and passages, each with id, text and score")
            return
        self._note_retrieval(retrieval)
        self._send(b"{}", "application/json")

    def _chat(self, body: bytes) -> None:
        try:
            request = from_json(body)
            messages = [_message(each) for each in request["messages"]]
            tools = [dict(tool) for tool in request.get("tools") or ()]
        except (ValueError, LookupError, TypeError, AttributeError):
            self.send_error(400, "The body is not a chat request")
            return
        reply = self._ask(messages, tools, request).to_openai()
        for index, call in enumerate(reply.get("tool_calls", ())):
            call["index"] = index
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
        head = {"id": "replay", "created": int(time.time()), "model": request.get("model", "")}
        if request.get("stream"):
            chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": reply}]}
            self._send(b"data: %b\n\ndata: [DONE]\n\n" % to_json(chunk), "text/event-stream")
        else:
            whole = head | {"object": "chat.completion", "choices": [choice | {"message": reply}]}
            self._send(to_json(whole), "application/json")

    def _send(self, body: bytes, media_type: str, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _message(given: dict[str, Any]) -> Message:
    """Only text is kept, so no address of an image or a file reaches the engine."""
    fields = {key: value for key, value in given.items() if value is not None}
    if isinstance(parts := fields.get("content"), list):
        fields["content"] = "\n".join(part["text"] for part in parts if part["type"] in _TEXT_PARTS)
        fields["media"] = [
            Media(type="media", sha256="") for part in parts if part["type"] not in _TEXT_PARTS
        ]
    return Message.model_validate(fields)
