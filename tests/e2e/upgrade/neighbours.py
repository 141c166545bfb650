"""The engines, the judge and the Label Studio that the stored runs, jobs and tasks name."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.tools import wait_until

PORT = 21931
"""It is inside hashed manifests, so it cannot be chosen freely."""
URL = f"http://127.0.0.1:{PORT}"


def assistant(request):
    """It looks an order up before it answers. The model `curt` never says "please"."""
    last = request["messages"][-1]
    order = re.search(r"order (\d+)", last["content"] or "")
    if order and last["role"] == "user" and request.get("tools"):
        function = {"name": "get_order", "arguments": json.dumps({"order": int(order[1])})}
        return {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
    return {"content": "Wait." if request["model"] == "curt" else "Sorry, please allow us two days."}


def judge(request):
    """It wants "please" in a reply."""
    record = json.loads(request["messages"][1]["content"])
    if "reply_A" in record:
        a, b = ("please" in str(record[side]) for side in ("reply_A", "reply_B"))
        verdict, evidence = "tie" if a == b else "A" if a else "B", ""
    elif "please" in str(record["reply"]):
        verdict, evidence = "yes", "please"
    else:
        verdict, evidence = "no", record["reply"][-1].get("text", "")[:40]
    return {"content": json.dumps({"evidence": evidence, "reason": "So it reads.", "verdict": verdict})}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/token/refresh/":
            return self.reply({"access": "granted"})
        message = {"role": "assistant"} | (judge if request["model"] == "judge" else assistant)(request)
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        head = {"model": request["model"], "usage": {"prompt_tokens": 40, "completion_tokens": 8}}
        if not request.get("stream"):
            return self.reply(head | {"choices": [choice | {"message": message}]})
        chunk = json.dumps(head | {"choices": [choice | {"delta": message}]})
        return self.send(200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")

    def do_GET(self):
        if not self.path.startswith("/api/tasks/"):
            return self.send(404, "application/json", "{}")
        tasks = [{"id": key, "data": {"task_id": key}} for key in self.server.studio_tasks]
        return self.reply({"tasks": tasks, "total": len(tasks)})

    def do_DELETE(self):
        self.server.studio_tasks -= {self.path.split("/")[3]}
        self.reply({})

    def reply(self, body):
        self.send(200, "application/json", json.dumps(body))

    def send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    studio_tasks = frozenset()


@contextmanager
def neighbours():
    def bound():
        with suppress(OSError):  # another run of these tests may hold the port
            return Server(("127.0.0.1", PORT), Handler)

    with wait_until(bound, f"port {PORT} to be free") as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
