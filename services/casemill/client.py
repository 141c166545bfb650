"""A client of the HTTP API: of a remote server, of the one that holds the data folder, or of our own."""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import httpx2 as httpx
from pydantic_core import to_json

from casemill.lib.errors import BadInput, CasemillError, Unavailable
from casemill.lib.proxies import DIRECT_TO_LOOPBACK
from casemill.platform.data_lock import Address, hold
from casemill.platform.settings.settings import Settings


class Api:
    """Calls return the decoded reply, and raise the server's error in its own words."""

    def __init__(self, http: httpx.Client, *, transient: bool = False) -> None:
        self.http = http
        self.transient = transient
        """Whether the server is this process's own, and ends with it."""

    def get(self, path: str, /, **query: Any) -> Any:
        return self.call("GET", path, **query)

    def post(self, path: str, body: object = None, /, **query: Any) -> Any:
        return self.call("POST", path, body, **query)

    def call(self, method: str, path: str, body: object = None, /, **query: Any) -> Any:
        with self.open(method, path, body, **query) as response:
            return json.loads(response.read())

    def rows(self, path: str, /, **query: Any) -> Iterator[Any]:
        """A JSON Lines reply, row by row."""
        with self.open("GET", path, **query) as response:
            # Not `iter_lines`, which also splits at separators that JSON allows inside strings.
            rest = b""
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(json.loads, lines)

    def settle(self) -> None:
        """Wait until everything sent so far has flowed through every step."""
        while not (state := self.post("/v1/settle"))["settled"]:
            print(f"Still working: {', '.join(state['waiting_for'])}…", file=sys.stderr)
        if state["dead_letters"]:
            print(
                f"{state['dead_letters']} records could not be handled. See `casemill dead-letters list`.",
                file=sys.stderr,
            )

    @contextmanager
    def open(self, method: str, path: str, body: object = None, /, **query: Any) -> Iterator[httpx.Response]:
        """A successful reply that has not been read yet. The body is sent as JSON unless it is bytes."""
        try:
            with self.http.stream(
                method,
                path,
                content=body if body is None or isinstance(body, bytes) else to_json(body),
                headers={"Content-Type": "application/json"},
                params={name: value for name, value in query.items() if value is not None},
            ) as response:
                if not response.is_success:
                    raise _error(response)
                yield response
        except httpx.TransportError as error:
            raise Unavailable(
                f"No answer from {self.http.base_url} ({type(error).__name__}). Is Casemill running there?"
            ) from error


def _error(response: httpx.Response) -> CasemillError:
    kinds = {kind.status: kind for kind in CasemillError.__subclasses__()}
    kind = kinds.get(response.status_code, BadInput if response.is_client_error else CasemillError)
    try:
        return kind(json.loads(response.read())["error"])
    except (ValueError, KeyError, TypeError):
        return kind(f"{response.url} answered {response.status_code} {response.reason_phrase}.")


@contextmanager
def connect(settings: Settings) -> Iterator[Api]:
    with ExitStack() as stack:
        running = Address(settings.url, "") if settings.url else stack.enter_context(hold(settings.data_dir))
        address = running or stack.enter_context(_own_server(settings))
        token = settings.token.get_secret_value() if settings.token else address.token
        http = httpx.Client(
            base_url=address.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(None, connect=10),
            trust_env=bool(settings.url),  # the folder's own server is on this machine, whatever its address
            mounts=DIRECT_TO_LOOPBACK,
        )
        yield Api(stack.enter_context(http), transient=running is None)


@contextmanager
def _own_server(settings: Settings) -> Iterator[Address]:
    # Imported late, because it takes seconds and a client of a running server needs none of it.
    from casemill.app import open_application
    from casemill.platform.runtime.telemetry import configure_logging
    from casemill.platform.server import bind, listening

    configure_logging()
    # On Kafka the steps have processes of their own.
    service = "console" if settings.kafka.brokers and settings.clickhouse.url else None
    with (
        open_application(settings, service=service) as application,
        listening(application.api, bind("127.0.0.1", 0)) as address,
    ):
        yield address
