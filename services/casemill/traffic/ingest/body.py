"""Reading a request's body, within the limits on its size and on all that wait to be stored."""

import gzip
import io
import threading
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Annotated

from fastapi import Depends, Request

from casemill.lib.errors import BadInput, TooLarge, Unavailable
from casemill.platform.stage import Context

MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_HELD_BYTES = 4 * MAX_BODY_BYTES
_PIECE_BYTES = 2**20
_TOO_LARGE = f"The body is over {MAX_BODY_BYTES >> 20} MiB after decompression. Send smaller batches."


class _Held:
    """The bytes of all bodies in hand. While Kafka or the store stalls, they must not pile up."""

    def __init__(self, context: Context) -> None:
        self._bytes, self._lock = 0, threading.Lock()

    def add(self, size: int) -> int:
        with self._lock:
            self._bytes += size
            return self._bytes


class Received:
    def __init__(self, held: _Held, encoding: str) -> None:
        self._held, self._encoding = held, encoding
        self._sent = io.BytesIO()
        self._size = 0

    def take(self, piece: bytes) -> None:
        self._keep(piece, self._sent)

    def _keep(self, piece: bytes, buffer: io.BytesIO) -> None:
        self._size += len(piece)
        held = self._held.add(len(piece))
        if buffer.tell() + len(piece) > MAX_BODY_BYTES:
            raise TooLarge(_TOO_LARGE)
        if held > MAX_HELD_BYTES:
            raise Unavailable("Too much traffic is waiting to be stored. Send this again shortly.")
        buffer.write(piece)

    @property
    def is_quick(self) -> bool:
        """To decompress: even at a thousandfold, it would hold an event loop up for only milliseconds."""
        return self._encoding not in _DECODERS or self._size < 2**13

    def decompressed(self) -> bytes:
        if self._encoding in ("", "identity"):
            return self._sent.getvalue()
        if self._encoding not in _DECODERS:
            raise BadInput(
                "The body's Content-Encoding is not supported. Send it with gzip, or uncompressed."
            )
        whole = io.BytesIO()
        try:
            for piece in _DECODERS[self._encoding](self._sent.getvalue()):
                self._keep(piece, whole)
        except (OSError, EOFError, zlib.error):
            encoding = self._encoding
            raise BadInput(f"The body is declared as {encoding}, but is not whole {encoding} data.") from None
        return whole.getvalue()

    def release(self) -> None:
        self._held.add(-self._size)


@contextmanager
def receiving(context: Context, encoding: str = "") -> Iterator[Received]:
    body = Received(context.shared(_Held), encoding)
    try:
        yield body
    finally:
        body.release()


async def _receive(request: Request) -> AsyncIterator[Received]:
    encoding = request.headers.get("content-encoding", "").strip().lower()
    with receiving(request.app.state.context, encoding) as body:
        async for chunk in request.stream():
            body.take(chunk)
        yield body


Body = Annotated[Received, Depends(_receive, scope="function")]
"""Declare it after the caller, so that nothing is read from a sender without a token."""

body_of = asynccontextmanager(_receive)
"""For a route that is called hundreds of times a second: a dependency costs it a tenth more."""


def _gunzip(body: bytes) -> Iterator[bytes]:
    return iter(partial(gzip.GzipFile(fileobj=io.BytesIO(body)).read, _PIECE_BYTES), b"")


def _inflate(body: bytes) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    while not stream.eof:
        if not (piece := stream.decompress(body, _PIECE_BYTES)) and not stream.eof:
            raise EOFError
        yield piece
        body = stream.unconsumed_tail


_DECODERS = {"gzip": _gunzip, "deflate": _inflate}
