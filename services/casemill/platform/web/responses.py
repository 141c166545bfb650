"""Lists leave the API as JSON Lines, so that neither side holds all of one."""

from collections.abc import Iterable, Iterator
from itertools import chain

from fastapi.responses import StreamingResponse
from pydantic_core import to_json

_CHUNK_BYTES = 64 * 1024


class JsonLines(StreamingResponse):
    media_type = "application/x-ndjson"

    def __init__(self, content: Iterable[object], status_code: int = 200) -> None:
        chunks = _chunks(content)
        # The first is made here, so that a store that is away gives a 503 and not half a reply.
        super().__init__(chain([next(chunks)], chunks), status_code)


def _chunks(rows: Iterable[object]) -> Iterator[bytes]:
    chunk = bytearray()
    for row in rows:
        chunk += to_json(row, inf_nan_mode="null") + b"\n"
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
