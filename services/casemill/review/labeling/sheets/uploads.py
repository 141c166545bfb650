"""A file of labels that is sent to the server. What people typed in it is not redacted, so it stays in memory."""

import io
from collections.abc import AsyncGenerator, Iterator
from typing import Annotated

from fastapi import Depends, Request

from casemill.lib.errors import BadInput, TooLarge
from casemill.lib.files.label_files import LABEL_TABLE, LabelFile
from casemill.lib.files.rows import ZIP, BrokenRow, FileRow, rows_of
from casemill.platform.web.auth import Caller, Curator
from casemill.review.labeling.importing import import_rows
from casemill_contracts.api.label_files import MAX_SHEET_ROWS, ImportedFile, LabelOptions

MAX_BYTES = 32 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_COLUMNS = 200
_MAX_SEPARATORS = 4_000_000
_PACKED = (b"\x1f\x8b", b"PAR1")
_LARGER = "Split it, or import it with `casemill labels import`."


async def within_limit(request: Request) -> AsyncGenerator[bytes, None]:
    too_large = TooLarge(f"An upload may have at most {MAX_BYTES >> 20} MiB. {_LARGER}")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    size = 0
    async for piece in request.stream():
        if (size := size + len(piece)) > MAX_BYTES:
            raise too_large
        yield piece


async def _content(request: Request, caller: Curator) -> bytes:
    """It is read only once the caller is known."""
    return b"".join([piece async for piece in within_limit(request)])


Content = Annotated[bytes, Depends(_content)]


def import_upload(caller: Caller, content: bytes, options: LabelOptions) -> ImportedFile:
    """The whole file is read first, so one that is refused changes nothing."""
    file = LabelFile("The file", uploaded_rows(content))
    return file.send(lambda rows: import_rows(caller, rows, options.defaults(), replace=options.replace))


def uploaded_rows(content: bytes) -> Iterator[FileRow | BrokenRow]:
    if content.startswith(_PACKED):
        raise BadInput("The file is compressed, or is Parquet. Upload it as xlsx, CSV or JSON Lines.")
    if not content.startswith(ZIP) and sum(map(content.count, b",;\t|\n\r")) > _MAX_SEPARATORS:
        raise TooLarge(f"The file has too many cells. {_LARGER}")
    wanted, chars = LABEL_TABLE._replace(max_workbook_bytes=MAX_UNPACKED_BYTES), 0
    try:
        for count, row in enumerate(rows_of(io.BufferedReader(io.BytesIO(content)), "", wanted), 1):
            cells = row.fields.values() if isinstance(row, FileRow) else ()
            chars += sum(len(cell) for cell in cells if isinstance(cell, str))
            if count > MAX_SHEET_ROWS or len(cells) > MAX_COLUMNS or chars > MAX_BYTES:
                raise TooLarge(
                    f"An upload may have at most {MAX_SHEET_ROWS:,} rows, {MAX_COLUMNS} columns and "
                    f"{MAX_BYTES >> 20} MiB of labels. {_LARGER}"
                )
            yield row
    except UnicodeError:
        raise BadInput("Cannot read the file: it is not UTF-8 text; save it as xlsx.") from None
    except ValueError as error:
        raise BadInput(f"Cannot read the file: {error}.") from None
