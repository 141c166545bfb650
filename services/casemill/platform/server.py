"""Puts an application on a port."""

import getpass
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI

from casemill.lib.errors import BadInput
from casemill.platform.data_lock import Address
from casemill.platform.settings.settings import Settings
from casemill.platform.web.tokens import Tokens
from casemill_contracts.api.access import Role

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_DRAIN_SECONDS = 30
_KEEP_ALIVE_SECONDS = 120  # longer than clients keep theirs, so we never close one as it is reused


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInput(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port."
        ) from None


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def peer_url(settings: Settings, host: str, port: int) -> str:
    """One that listens on every interface names the one that leads to the store, which its peers share."""
    if settings.server.peer_url:
        return settings.server.peer_url.rstrip("/")
    if host in _LOOPBACK_OF:
        family, host = socket.AF_INET6 if ":" in host else socket.AF_INET, _LOOPBACK_OF[host]
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as route:
            route.connect((urlsplit(settings.clickhouse.url or "").hostname, port))  # this sends nothing
            host = route.getsockname()[0]
    return _url(host, port)


def _local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return f"user {os.getuid()}"


@contextmanager
def listening(api: FastAPI, listener: socket.socket, *, private: bool = False) -> Iterator[Address]:
    """Serve in the background. The address has an admin token that ends with this process.

    Only this process calls a `private` one, so with no call in hand we need not wait for uvicorn's timers.
    """
    config = uvicorn.Config(
        api,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    server = uvicorn.Server(config)
    host, port = listener.getsockname()[:2]
    token = api.state.context.shared(Tokens).issue(_local_user(), Role.ADMIN, transient=True)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        if writer := api.state.writer:
            writer.listen_at(peer_url(api.state.context.settings, host, port))
        yield Address(_url(_LOOPBACK_OF.get(host, host), port), token)
    finally:
        server.should_exit = True
        if not private or server.server_state.tasks:
            thread.join()
