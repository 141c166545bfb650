"""ClickHouse's HTTP interface in front of chDB, so that several processes can share the real engine."""

import re
import ssl
import subprocess
import sys
import tempfile
import threading
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from casemill.lib.errors import Unavailable
from casemill.platform.db.write_guard import WriteGuard
from tests.support.tools import free_port, wait_for_port

_FOR_HTTP_ONLY = {"query", "database", "query_id", "wait_end_of_query", "client_protocol_version"}
_INSERT = re.compile(rb"\s*(INSERT INTO [^\n]*?) FORMAT (\w+)\n?", re.IGNORECASE)


class Front:
    def __init__(self, folder, certificate=None):
        self.port = free_port()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        config = folder.with_suffix(".xml")
        config.write_text("<clickhouse><backups><allowed_path>backups</allowed_path></backups></clickhouse>")
        self._arguments = [
            f"file:{folder}?config-file={config}",
            str(self.port),
            *([certificate.with_key] if certificate else []),
        ]

    def start(self):
        root = Path(__file__).parents[2]
        self.process = subprocess.Popen([sys.executable, "-m", __name__, *self._arguments], cwd=root)
        wait_for_port(self.process, self.port)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.engine, self.session = chdb.connect(sys.argv[1]), (None, {})
        try:
            super().handle()
        except (ConnectionError, ssl.SSLError):
            pass  # a client was killed, or does not trust us
        finally:
            self.engine.close()

    def do_POST(self):
        options = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (kind := self.headers.get("Content-Type", "")).startswith("multipart/"):
            form = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
            for part in form.iter_parts():
                options[part.get_param("name", header="Content-Disposition")] = part.get_payload(
                    decode=True
                ).decode()
            body = b""
        statement = b"\n".join(filter(None, (options.get("query", "").encode(), body)))
        try:
            self.reply(200, self.execute(statement, options), {"X-ClickHouse-Summary": "{}"})
        except (RuntimeError, Unavailable) as error:
            code = re.search(r"Code: (\d+)", str(error))
            self.reply(500, str(error).encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "0"})

    do_GET = do_POST  # noqa: N815

    def execute(self, statement, options):
        parameters = {name[6:]: options.pop(name) for name in list(options) if name.startswith("param_")}
        settings = {
            name: value
            for name, value in options.items()
            if name not in _FOR_HTTP_ONLY and "http" not in name
        }
        session = (options.get("database", "default"), settings)
        if session != self.session:
            self.engine.query(f"USE {session[0]}")
            for name in self.session[1].keys() - settings.keys():
                self.engine.query(f"SET {name} = DEFAULT")
            for name, value in settings.items():
                quoted = value.replace("'", "''")
                self.engine.query(f"SET {name} = '{quoted}'")
            self.session = session
        if insert := _INSERT.match(statement):
            with guard.writing(), tempfile.NamedTemporaryFile() as rows:
                rows.write(statement[insert.end() :])
                rows.flush()
                self.engine.query(
                    f"{insert[1].decode()} FROM INFILE '{rows.name}' FORMAT {insert[2].decode()}"
                )
            return b""
        form = re.search(rb"FORMAT (\w+)\s*$", statement)
        return self.engine.query(
            statement.decode(), form[1].decode() if form else "TSV", params=parameters
        ).bytes()

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    import chdb

    engine, one_at_a_time = chdb.connect(sys.argv[1]), threading.Lock()

    def ask(sql):
        with one_at_a_time:
            return engine.query(sql, "TSVRaw").bytes().decode()

    guard = WriteGuard(
        ask, Path(urlsplit(sys.argv[1]).path)
    )  # a server fails a write that fails, and chDB does not
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    if sys.argv[3:]:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(sys.argv[3])
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()
