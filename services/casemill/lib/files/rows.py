"""Rows from a file, one at a time and in constant memory: JSON Lines, JSON, CSV, xlsx, Parquet or OTLP."""

import gzip
import io
import json
import re
import sys
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, starmap
from pathlib import Path
from typing import IO, Any, NamedTuple

from casemill.lib.errors import BadInput
from casemill.lib.files.documents import rows_in, streamed_rows
from casemill.lib.files.json_text import parse_json
from casemill.lib.files.otlp_protobuf import OPENING_BYTES, is_otlp_protobuf, protobuf_rows
from casemill.lib.files.sheets import unguarded
from casemill.lib.files.tables import TableRow, csv_rows, parquet_rows

MAX_ROW_CHARS = 32 * 1024 * 1024
MAX_WORKBOOK_BYTES = 2**30
"""Unpacked. A workbook's texts are stored apart from its rows, so they are all in memory."""
ZIP = b"PK\x03\x04"

_UNDECODED = re.compile("[\udc80-\udcff]")
_FENCE = re.compile(r"```\w*\s*")
_OWN_EXPORT = {"request_id", "arrived_at", "malformed_tools"}
_PIECE_CHARS = 65_536
_NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"
TOO_LONG = f"longer than {MAX_ROW_CHARS >> 20} MiB"


class FileRow(NamedTuple):
    line: int
    fields: dict[str, Any]
    """A table's headings are as `column_name` gives them, but for the keys after a dot.

    A CSV file's empty cells are empty strings.
    """
    row: int | None = None
    """Its number as a spreadsheet shows it, if that is not `line`."""


class BrokenRow(NamedTuple):
    line: int
    reason: str
    """Never quotes the row."""
    row: int | None = None


class Wanted(NamedTuple):
    """What a reader knows of the table that it looks for."""

    columns: Collection[str] = ()
    """They tell its header from a title, and its sheet from a workbook's others."""
    ignored: Collection[str] = ()
    """Columns that are dropped unread, so that no fault in them costs the row."""
    max_workbook_bytes: int = MAX_WORKBOOK_BYTES


_ANY_TABLE = Wanted()


def read_rows(path: Path, wanted: Wanted = _ANY_TABLE) -> Iterator[FileRow | BrokenRow]:
    """The format is told from the content, gzipped or not. `-` is standard input."""
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            file = file if hasattr(file, "peek") else io.BufferedReader(file)
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(gzip.open(file))
            yield from rows_of(file, path.name.lower().removesuffix(".gz"), wanted)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadInput(f"Cannot read all of {path}: its gzip data is cut short or damaged.") from None
    except UnicodeError:
        raise BadInput(f"Cannot read {path}: it is {_NOT_UTF8}.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror or 'it is damaged'}.") from None
    except ValueError as error:
        raise BadInput(f"Cannot read {path}: {error}.") from None


def rows_of(file: Any, name: str, wanted: Wanted) -> Iterator[FileRow | BrokenRow]:
    """Of an open file that can `peek`. Raises a ValueError that does not quote it."""
    for line, fields, row in _rows(file, name, wanted):
        row = None if row == line else row
        if isinstance(fields, str):
            yield BrokenRow(line, fields, row)
        else:
            fields = _of_own_export(fields) if fields.keys() >= _OWN_EXPORT else fields
            yield FileRow(line, _without(fields, wanted.ignored), row)


def _of_own_export(fields: dict[str, Any]) -> dict[str, Any]:
    """In a list of our requests `tools` has those that were called. Anywhere else it declares those on offer."""
    return {
        "called_tools" if name == "tools" else name: unguarded(value) if isinstance(value, str) else value
        for name, value in fields.items()
    }


def _without(fields: dict[str, Any], ignored: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in ignored} if ignored else fields


def _rows(file: Any, name: str, wanted: Wanted) -> Iterator[TableRow]:
    if is_otlp_protobuf(start := file.peek(OPENING_BYTES)):
        yield from starmap(TableRow, protobuf_rows(file, start, MAX_ROW_CHARS))
        return
    start = start[:4]
    if start == b"PAR1":
        yield from starmap(TableRow, parquet_rows(file))
        return
    if start == ZIP:
        from casemill.lib.files.workbooks import workbook_rows  # openpyxl is slow to import

        yield from workbook_rows(file, wanted.columns, wanted.max_workbook_bytes)
        return
    if start == b"\xd0\xcf\x11\xe0":
        raise ValueError(
            "it is an old workbook, or one with a password; save it as CSV, or as .xlsx without one"
        )
    text = io.TextIOWrapper(file, json.detect_encoding(start), errors="surrogateescape")
    lines, head = _unfenced(_lines(text)), []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    opening = "".join(head).strip()
    if opening[:1] in ("{", "[") or name.endswith((".jsonl", ".ndjson", ".json")):
        spread = opening in ("{", "[", "[{") or (_opens_a_list(opening) and not name.endswith(".jsonl"))
        yield from starmap(TableRow, (_json_documents if spread else _json_lines)(chain(head, lines)))
    else:
        for row in csv_rows(chain(head, lines), wanted.columns):
            cells = _without(row.fields, wanted.ignored).values() if isinstance(row.fields, dict) else ()
            yield row._replace(fields=_NOT_UTF8) if _undecoded("".join(cells)) else row
    text.detach()


class _CutLine(str):
    rest: Iterator[str]
    """In pieces, which can be read until the next line is."""


def _lines(text: IO[str]) -> Iterator[str]:
    """A line that is too long is cut, and the rest of it is never held in memory."""
    while line := text.readline(MAX_ROW_CHARS + 1):
        if len(line) <= MAX_ROW_CHARS or line.endswith("\n"):
            yield line
            continue
        line = _CutLine(line)
        line.rest = _rest_of_line(text)
        yield line
        deque(line.rest, maxlen=0)


def _rest_of_line(text: IO[str]) -> Iterator[str]:
    while piece := text.readline(_PIECE_CHARS):
        yield piece
        if piece.endswith("\n"):
            return


def _unfenced(lines: Iterator[str]) -> Iterator[str]:
    """Rows copied from a chat come in a Markdown fence. Only the outer one is blanked: a cell may hold others."""
    if not _FENCE.fullmatch(first := next(lines, "")):
        yield from chain([first], lines)
        return
    held = ["\n"]
    for line in lines:
        if line.strip():
            yield from held
            held = []
        held.append(line)
    yield from () if _FENCE.fullmatch(held[0]) else held


def _undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def _json_lines(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any] | str]]:
    for number, line in enumerate(lines, 1):
        # Files that were joined end to end have a byte order mark in the middle.
        if len(line) > MAX_ROW_CHARS:
            yield from _streamed(number, [line])
        elif text := line.strip().removeprefix("\ufeff"):
            yield from _objects(number, text)


def _json_documents(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """JSON that is spread over lines: one list or page of rows, or rows that each start in the first column."""
    first, parts, size = 1, list[str](), 0
    for number, line in enumerate(lines, 1):
        if parts and line.startswith("{") and not _opens_a_list(parts[0].strip()):
            yield from _objects(first, "".join(parts))
            parts, size = [], 0
        if parts or line.strip():
            first = first if parts else number
            parts.append(line)
        if (size := size + len(line)) > MAX_ROW_CHARS:
            yield from _streamed(first, chain(parts, lines))
            return
    yield from _objects(first, "".join(parts))


def _opens_a_list(line: str) -> bool:
    return line.startswith("[") or line.endswith("[")


def _streamed(number: int, lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any] | str]]:
    pieces = (piece for line in lines for piece in chain([line], getattr(line, "rest", ())))
    try:
        for row in streamed_rows(pieces, MAX_ROW_CHARS):
            yield number, row if isinstance(row, dict) else "not a JSON object"
            number += 1
    except ValueError as error:
        yield number, str(error)


def _objects(line: int, text: str) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """The rows of a list are numbered from its first line, as if each had one."""
    if _undecoded(text):
        yield line, _NOT_UTF8
        return
    try:
        value = parse_json(text)
    except ValueError as error:
        yield line, str(error)
        return
    for number, row in enumerate(rows_in(value), line):
        yield number, row if isinstance(row, dict) else "not a JSON object"
