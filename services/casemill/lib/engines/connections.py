"""Connections to one engine, which another thread can hang up."""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

import urllib3

CONNECT_SECONDS = 10


class Connections:
    def __init__(self, base_url: str, most: int) -> None:
        # A pool is bound to one host and knows no proxy. It also costs much less CPU than httpx.
        self._pool: Any = urllib3.connection_from_url(base_url, maxsize=most, retries=False)
        self._lock = threading.Lock()
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._hang_ups = 0
        owner = self

        # urllib3 gives no hold on a connection until its reply has begun, which a hung call's never does.
        class Connection(self._pool.ConnectionCls):  # type: ignore[name-defined,misc]
            def connect(self) -> None:
                before = owner._hang_ups
                super().connect()
                with owner._lock:
                    if owner._hang_ups != before:
                        raise ConnectionAbortedError
                    owner._sockets.add(self.sock)

        self._pool.ConnectionCls = Connection

    @contextmanager
    def open(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        timeout: float,
        content: bytes | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        limits = urllib3.Timeout(connect=CONNECT_SECONDS, read=timeout)
        response = self._pool.urlopen(
            method, target, content, headers, redirect=False, timeout=limits, preload_content=False
        )
        try:
            yield response
        finally:
            response.close()  # hangs up only on a reply that was not read to its end
            response.release_conn()

    def hang_up(self) -> None:
        """End every call in flight, which also tells the engine to stop. Later calls connect anew."""
        with self._lock:
            self._hang_ups += 1
            for each in self._sockets:
                with suppress(OSError):
                    socket.socket.shutdown(each, socket.SHUT_RDWR)  # below TLS, which a reader is inside

    def close(self) -> None:
        self._pool.close()
