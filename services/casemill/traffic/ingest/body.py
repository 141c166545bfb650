"""Reading a request's body, within the limit on its size."""

import gzip
import io
import zlib
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request

from casemill.lib.errors import BadInput, TooLarge, Unavailable
from casemill.platform.step import Context

MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_HELD_BYTES = 4 * MAX_BODY_BYTES

_TOO_LARGE = f"The body is over {MAX_BODY_BYTES >> 20} MiB after decompression. Send smaller batches."


class _Held:
    """The bytes of all bodies in hand. Only the event loop changes it."""

    def __init__(self, context: Context) -> None:
        self.bytes = 0


async def _receive(request: Request) -> AsyncIterator[bytes]:
    """The body as it was sent, chunked or not. While Kafka or the store stalls, bodies must not pile up."""
    held, chunks, size = request.app.state.context.shared(_Held), [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            held.bytes += len(chunk)
            if size > MAX_BODY_BYTES:
                raise TooLarge(_TOO_LARGE)
            if held.bytes > MAX_HELD_BYTES:
                raise Unavailable("Too much traffic is waiting to be stored. Send this again shortly.")
        chunks = [b"".join(chunks)]
        yield chunks[0]
    finally:
        held.bytes -= size


Body = Annotated[bytes, Depends(_receive, scope="function")]
"""Declare it after the caller, so that nothing is read from a sender without a token."""


def decompressed(body: bytes, request: Request) -> bytes:
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return body
    if encoding not in _DECODERS:
        raise BadInput("The body's Content-Encoding is not supported. Send it with gzip, or uncompressed.")
    try:
        body = _DECODERS[encoding](body, MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise BadInput(f"The body is declared as {encoding}, but is not whole {encoding} data.") from None
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge(_TOO_LARGE)
    return body


def _gunzip(body: bytes, limit: int) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit)


def _inflate(body: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj()
    if len(body := stream.decompress(body, limit)) < limit and not stream.eof:
        raise EOFError
    return body


_DECODERS = {"gzip": _gunzip, "deflate": _inflate}
