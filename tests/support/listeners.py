"""Receivers on loopback, which keep what they accept."""

import json
import ssl
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller

from tests.support.tools import free_port


class Post(NamedTuple):
    path: str
    headers: dict
    body: object


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.attempts += 1
        self.server.answering.wait()
        status, reply = self.server.answer(body)
        if status < 300:
            self.server.posts.append(Post(self.path, dict(self.headers), body))
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


class Listener(ThreadingHTTPServer):
    """Set `status` and `reply`, or `answer`. Clear `answering` to make it hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.reply, self.posts, self.attempts = 200, b"ok", [], 0
        self.answering = threading.Event()
        self.answering.set()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def answer(self, body):
        return self.status, self.reply

    @property
    def bodies(self):
        return [post.body for post in self.posts]


@contextmanager
def listening(certificate=None):
    with Listener() as server:
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate.with_key)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


class Mailbox:
    def __init__(self):
        self.port, self.reply, self.mails = free_port(), "250 OK", []

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.reply.startswith("250"):
            self.mails.append(
                (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default))
            )
        return self.reply


@contextmanager
def mailbox():
    box = Mailbox()
    server = Controller(
        box, hostname="127.0.0.1", port=box.port, server_hostname="localhost", ready_timeout=60
    )
    server.start()
    try:
        yield box
    finally:
        server.stop()
