"""Lists leave the API as JSON Lines, so that neither side holds all of one."""

from collections.abc import Generator, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import ClassVar, Generic, TypeVar

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from casemill_contracts.api.base import Reply

R = TypeVar("R", bound=Reply)

_CHUNK_BYTES = 64 * 1024


class _Streamed(StreamingResponse):
    """Closes its sources when the reader leaves early. An open query keeps erased rows on the disk."""

    def __init__(
        self, content: Iterable[str | bytes], *sources: object, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(content, headers=headers)
        self._sources = [each for each in sources if isinstance(each, Generator)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            for source in self._sources:
                await run_in_threadpool(source.close)


class JsonLines(_Streamed, Generic[R]):
    """`JsonLines[Token](rows)` writes the fields of `Token`, and none that a row's own class adds."""

    media_type = "application/x-ndjson"
    row_type: ClassVar[type[Reply]]

    def __class_getitem__(cls, row_type: type[Reply]) -> type:
        return _lines_of(row_type)

    def __init__(self, rows: Iterable[R] = (), *, written: Iterator[bytes] | None = None) -> None:
        """Give the rows, or their lines if the store has `written` them."""
        chunks = written or self._chunks(rows)
        # The first is made here, so that a store that is away gives a 503 and not half a reply.
        super().__init__(chain([next(chunks, b"")], chunks), chunks, rows)

    def _chunks(self, rows: Iterable[R]) -> Iterator[bytes]:
        chunk, to_json = bytearray(), self.row_type.__pydantic_serializer__.to_json
        for row in rows:
            chunk += to_json(row) + b"\n"
            if len(chunk) >= _CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)


@cache
def _lines_of(row_type: type[Reply]) -> type:
    """A real subclass, since an instance of a generic alias is not told its type until it has been made."""
    return type(f"JsonLines[{row_type.__name__}]", (JsonLines,), {"row_type": row_type})


class CsvSheet(_Streamed):
    """The same rows for a spreadsheet, where a route offers that."""

    media_type = "text/csv"

    def __init__(self, name: str, lines: Iterable[str | bytes], first: bytes = b"") -> None:
        super().__init__(chain([first], lines), lines, headers=_saved_as(f"{name}.csv"))


class XlsxSheet(Response):
    media_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

    def __init__(self, name: str, workbook: bytes) -> None:
        super().__init__(workbook, headers=_saved_as(f"{name}.xlsx"))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
