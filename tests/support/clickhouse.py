"""ClickHouse's HTTP interface in front of chDB, so that several processes can share the real engine.

The oldest supported engine is installed once, in an environment of its own. With CASEMILL_TEST_ENGINE=oldest,
every front runs that one, and so does the application under test, through a front.
"""

import os
import re
import ssl
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from filelock import FileLock

from casemill.lib.errors import Unavailable
from casemill.platform.db.write_guard import WriteGuard
from tests.support.tools import CACHE, free_port, wait_for_port

ALL_ON_OLDEST = os.environ.get("CASEMILL_TEST_ENGINE") == "oldest"
_OLDEST = "chdb==3.7.2"  # ClickHouse 25.8 LTS
_MAX_PARAMETER_BYTES = 2**17  # a server's `http_max_field_value_size`
_FOR_HTTP_ONLY = {"query", "database", "query_id", "wait_end_of_query", "client_protocol_version"}
_INSERT = re.compile(rb"\s*(INSERT INTO [^\n]*?) FORMAT (\w+)\n?", re.IGNORECASE)


def _python_with_oldest_engine():
    prefix, uv = CACHE / _OLDEST.replace("==", "-"), Path(sys.executable).with_name("uv")
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not ((prefix / ".complete").exists() and (prefix / "bin/python").exists()):
            subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, prefix], check=True)
            install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", prefix]
            subprocess.run([*install, _OLDEST, "filelock"], check=True)
            (prefix / ".complete").touch()
    return prefix / "bin/python"


class Front:
    def __init__(self, folder, certificate=None, *, oldest=ALL_ON_OLDEST):
        self._python = _python_with_oldest_engine() if oldest else sys.executable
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
        path = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(root / "services"))))
        self.process = subprocess.Popen(
            [self._python, "-m", __name__, *self._arguments], cwd=root, env=os.environ | {"PYTHONPATH": path}
        )
        wait_for_port(self.process, self.port)

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def serving(folder, **options):
    front = Front(folder, **options)
    front.start()
    try:
        yield front
    finally:
        front.kill()


@contextmanager
def on_engine_under_test(settings):
    """The same settings, unless the oldest engine is to serve their data folder."""
    if not ALL_ON_OLDEST or settings.clickhouse.url:
        yield settings
        return
    settings.data_dir.mkdir(parents=True, exist_ok=True)
    with serving(settings.data_dir / "clickhouse") as front:
        yield settings.model_copy(
            update={"clickhouse": settings.clickhouse.model_copy(update={"url": front.url})}
        )


class Session:
    """A connection to chDB, which keeps its database and settings from one statement to the next."""

    def __init__(self):
        self.engine, self.lock, self._state = chdb.connect(sys.argv[1]), threading.Lock(), (None, {})

    def run(self, sql, form, database="default", settings=None, parameters=None):
        with self.lock:
            self._change_to(database, settings or {})
            if not has_one_session:
                return self.engine.query(sql, form, params=parameters or {}).bytes()
            for name, value in (parameters or {}).items():
                self._set(f"param_{name}", value)
            return self.engine.query(sql, form).bytes()

    def _change_to(self, database, settings):
        if (database, settings) != self._state:
            earlier = self._state[1]
            self._state = (None, earlier | settings)  # in case one of them is refused
            self.engine.query(f"USE {database}")
            for name in earlier.keys() - settings.keys():
                self.engine.query(f"SET {name} = DEFAULT")
            for name, value in settings.items():
                self._set(name, value)
            self._state = (database, settings)

    def _set(self, name, value):
        quoted = value.replace("\\", "\\\\").replace("'", "''")
        self.engine.query(f"SET {name} = '{quoted}'")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.session = first if has_one_session else Session()
        try:
            super().handle()
        except (ConnectionError, ssl.SSLError):
            pass  # a client was killed, or does not trust us
        finally:
            if self.session is not first:
                self.session.engine.close()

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
            with guard.explaining():
                result = self.execute(statement, options)
        except Unavailable:
            self.reply(500, b"Code: 243. (NOT_ENOUGH_SPACE)", {"X-ClickHouse-Exception-Code": "243"})
        except RuntimeError as error:
            code = re.search(r"Code: (\d+)", str(error))
            self.reply(500, str(error).encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "0"})
        else:
            self.reply(200, result, {"X-ClickHouse-Summary": "{}"})

    do_GET = do_POST  # noqa: N815

    def execute(self, statement, options):
        parameters = {name[6:]: options.pop(name) for name in list(options) if name.startswith("param_")}
        settings = {
            name: value
            for name, value in options.items()
            if name not in _FOR_HTTP_ONLY and "http" not in name
        }
        if any(len(value.encode()) > _MAX_PARAMETER_BYTES for value in parameters.values()):
            raise RuntimeError("Code: 36. Field value too long. (BAD_ARGUMENTS)")
        session = (options.get("database", "default"), settings, parameters)
        if insert := _INSERT.match(statement):
            with guard.writing(), tempfile.NamedTemporaryFile() as rows:
                rows.write(statement[insert.end() :])
                rows.flush()
                sql = f"{insert[1].decode()} FROM INFILE '{rows.name}' FORMAT {insert[2].decode()}"
                return self.session.run(sql, "TSV", *session)
        form = re.search(rb"FORMAT (\w+)\s*$", statement)
        return self.session.run(statement.decode(), form[1].decode() if form else "TSV", *session)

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

    has_one_session = chdb.__version__.startswith("3.")  # all its connections are the same one
    first = Session()
    # A server fails a write that fails, and chDB does not.
    guard = WriteGuard(lambda sql: first.run(sql, "TSVRaw").decode(), Path(urlsplit(sys.argv[1]).path))
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    if sys.argv[3:]:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(sys.argv[3])
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()
