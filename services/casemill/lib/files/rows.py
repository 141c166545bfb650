"""Rows from a file, one at a time and in constant memory: JSON Lines, JSON, CSV or Parquet."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

from casemill.lib.errors import BadInput
from casemill.lib.files.json_text import parse_json
from casemill.lib.files.tables import csv_rows, parquet_rows

MAX_ROW_CHARS = 32 * 1024 * 1024

_UNDECODED = re.compile("[\udc80-\udcff]")
_FENCE = re.compile(r"```\w*\s*")
_NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"
TOO_LONG = f"longer than {MAX_ROW_CHARS >> 20} MiB"


class FileRow(NamedTuple):
    line: int
    fields: dict[str, Any]
    """A table's headings are as `column_name` gives them. A CSV file's empty cells are empty strings."""


class BrokenRow(NamedTuple):
    line: int
    reason: str
    """Never quotes the row."""


def read_rows(path: Path) -> Iterator[FileRow | BrokenRow]:
    """The format is told from the content, gzipped or not. `-` is standard input."""
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            file = file if hasattr(file, "peek") else io.BufferedReader(file)
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(gzip.open(file))
            for line, row in _rows(file, path.name.lower().removesuffix(".gz")):
                yield BrokenRow(line, row) if isinstance(row, str) else FileRow(line, row)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadInput(f"Cannot read all of {path}: its gzip data is cut short or damaged.") from None
    except UnicodeError:
        raise BadInput(f"Cannot read {path}: it is {_NOT_UTF8}.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror or 'it is damaged'}.") from None
    except ValueError as error:
        raise BadInput(f"Cannot read {path}: {error}.") from None


def _rows(file: Any, name: str) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Each row's line, with its fields or with the reason why it has none."""
    start = file.peek(4)[:4]
    if start == b"PAR1":
        yield from parquet_rows(file)
        return
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is a workbook or an archive; save it as CSV")
    text = io.TextIOWrapper(file, json.detect_encoding(start), errors="surrogateescape")
    lines, head = _unfenced(_lines(text)), []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    opening = "".join(head).strip()
    if opening[:1] in ("{", "[") or name.endswith((".jsonl", ".ndjson", ".json")):
        spread = opening in ("{", "[", "[{") or (opening[:1] == "[" and not name.endswith(".jsonl"))
        yield from (_json_documents if spread else _json_lines)(chain(head, lines))
    else:
        for number, row in csv_rows(chain(head, lines)):
            yield number, _NOT_UTF8 if isinstance(row, dict) and _undecoded("".join(row.values())) else row
    text.detach()


def _lines(text: IO[str]) -> Iterator[str]:
    """A line that is too long is cut, and the rest of it is never held in memory."""
    while line := text.readline(MAX_ROW_CHARS + 1):
        yield line
        while len(line) > MAX_ROW_CHARS and not line.endswith("\n"):
            line = text.readline(MAX_ROW_CHARS + 1)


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
        if text := line.strip().removeprefix("\ufeff"):
            yield from _objects(number, text) if len(line) <= MAX_ROW_CHARS else [(number, TOO_LONG)]


def _json_documents(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """JSON that is spread over lines: one list of rows, or rows that each start in the first column."""
    first, parts, size = 1, list[str](), 0
    for number, line in enumerate(lines, 1):
        if parts and line.startswith("{") and not parts[0].lstrip().startswith("["):
            yield from _objects(first, "".join(parts))
            parts, size = [], 0
        if parts or line.strip():
            first = first if parts else number
            parts.append(line)
        if (size := size + len(line)) > MAX_ROW_CHARS:
            raise ValueError(f"its JSON document is {TOO_LONG}; write one row on each line")
    yield from _objects(first, "".join(parts))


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
    listed = isinstance(value, list) and value and isinstance(value[0], dict)
    for number, row in enumerate(value if listed else [value], line):
        yield number, row if isinstance(row, dict) else "not a JSON object"
