"""Runs one instrumented application against a scripted engine, and keeps what it exports.

    python capture.py FOLDER COMMAND...

The command gets the engine's and the collector's address, both on loopback, as BASE_URL, and a
scenario's name as its last argument.
"""

import gzip
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

SCENARIOS = ("tools", "stream", "responses", "image", "error")
ANSWER = "A-1 was delivered. I could not find B-2."
CALLS = [("call_1", '{"order_id":"A-1"}'), ("call_2", '{"order_id":"B-2"}')]
numbers, exports = count(1), []


def chat(request):
    wants_tools = request.get("tools") and request["messages"][-1]["role"] != "tool"
    calls = [
        {"id": i, "type": "function", "function": {"name": "get_order", "arguments": a}} for i, a in CALLS
    ]
    message = {"content": None, "tool_calls": calls} if wants_tools else {"content": ANSWER}
    head = {"id": f"chatcmpl-{next(numbers)}", "created": 1767225600, "model": "gpt-4o-mini-2024-07-18"}
    usage = {"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 60}
    usage["prompt_tokens_details"] = {"cached_tokens": 20}
    finish = {"index": 0, "finish_reason": "tool_calls" if wants_tools else "stop"}
    if not request.get("stream"):
        choice = finish | {"message": {"role": "assistant"} | message}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = [{"role": "assistant", "content": ANSWER[:9]}, {"content": ANSWER[9:]}]
    if wants_tools:
        deltas = []
        for index, (call, (_, arguments)) in enumerate(zip(calls, CALLS, strict=True)):
            opening = call | {"index": index, "function": {"name": "get_order", "arguments": arguments[:7]}}
            rest = {"index": index, "function": {"arguments": arguments[7:]}}
            deltas += [{"role": "assistant", "tool_calls": [opening]}, {"tool_calls": [rest]}]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [{"choices": [finish | {"delta": {}}]}, {"choices": [], "usage": usage}]
    return [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]


def responses(request):
    done = {"status": "completed"}
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    output = [done | {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}]
    if request["input"][-1].get("type") != "function_call_output":
        call = done | {"type": "function_call", "name": "get_order"}
        output = [call | {"id": f"fc_{i}", "call_id": i, "arguments": arguments} for i, arguments in CALLS]
    usage = {"input_tokens": 50, "output_tokens": 10, "total_tokens": 60}
    usage |= {"input_tokens_details": {"cached_tokens": 20}, "output_tokens_details": {"reasoning_tokens": 0}}
    head = {"id": f"resp_{next(numbers)}", "created_at": 1767225600, "model": "gpt-4o-mini-2024-07-18"}
    return head | done | {"object": "response", "output": output, "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.body()
        if self.path.endswith("/v1/traces"):
            exports.append(body)
            self.answer(200, "", self.headers["content-type"])
        elif self.path.endswith(("/chat/completions", "/responses")) and b"overloaded" not in body:
            reply = (chat if self.path.endswith("completions") else responses)(json.loads(body))
            if isinstance(reply, list):
                events = "".join(f"data: {each}\n\n" for each in (*map(json.dumps, reply), "[DONE]"))
                self.answer(200, events, "text/event-stream")
            else:
                self.answer(200, json.dumps(reply))
        else:
            self.answer(429 if b"overloaded" in body else 404, '{"error": {"message": "Slow down."}}')

    def body(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while "transfer-encoding" in self.headers and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        return gzip.decompress(body) if self.headers.get("content-encoding") == "gzip" else body

    def answer(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def without_local_paths(body):
    """Stack traces name folders. The stand-in is as long, so protobuf's lengths stay right."""
    for folder in (str(Path.cwd()), sys.base_prefix):
        body = body.replace(folder.encode(), b"/app".ljust(len(folder), b"_"))
    return body


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for scenario in SCENARIOS:
        exports.clear()
        address = {"BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        subprocess.run([*sys.argv[2:], scenario], env=os.environ | address, check=True)
        for number, body in enumerate(exports, 1):
            suffix = "json" if body.startswith(b"{") else "pb"
            (folder / f"{scenario}.{number}.traces.{suffix}").write_bytes(without_local_paths(body))
