"""The work of `casemill run`: reads files, sends their rows in batches, and keeps count."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_json

from casemill.cli.common import tell
from casemill.client import Client
from casemill.lib.bodies.columns import Columns
from casemill.lib.bodies.shapes import Unreadable
from casemill.lib.errors import BadInput
from casemill.lib.files.look_ahead import LookAhead, in_pipe
from casemill.lib.files.rows import MAX_ROW_CHARS, TOO_LONG, BrokenRow, FileRow, read_rows
from casemill.lib.files.values import date_order, is_blank
from casemill_contracts.api.ingest import ImportOptions, IngestReceipt, NewImport

_BATCH_ROWS = 1000
_BATCH_BYTES = 4 * 1024 * 1024
_UNDATED_ROWS = 100
_PROBLEMS_SHOWN = 100
_PROGRESS_SECONDS = 5.0


def check_columns(paths: list[Path], mapping: Mapping[str, str]) -> None:
    """Stops before anything is loaded, since a row loaded under a mistyped `--map` cannot be overwritten."""
    columns, piped = Columns(mapping), False
    for path in paths:
        if _is_piped(path):
            piped = True
            continue
        for row in _readable_rows(path):
            if isinstance(row, FileRow):
                _record(columns, row)
            if columns.found >= mapping.keys():
                break
    if not piped and (lost := [mapping[field] for field in mapping if field not in columns.found]):
        others = f" Unused columns: {', '.join(list(columns.unused)[:30])}." if columns.unused else ""
        raise BadInput(f"--map names the column {lost[0]}, which no row has.{others}")


def _is_piped(path: Path) -> bool:
    """Then it can be read only once."""
    return str(path) == "-" or path.is_fifo()


def _timestamps(path: Path, columns: Columns) -> Iterator[object]:
    """It gives up on a file whose rows have none."""
    undated = 0
    for row in _readable_rows(path):
        cell = None
        with suppress(Unreadable):
            cell = columns.record(row.fields).get("timestamp") if isinstance(row, FileRow) else None
        if not is_blank(cell):
            yield cell
        elif (undated := undated + 1) > _UNDATED_ROWS:
            return


def _readable_rows(path: Path) -> Iterator[FileRow | BrokenRow]:
    """A file that breaks off part way still gives the rows before."""
    row = None
    try:
        for row in read_rows(path):
            yield row
    except BadInput as error:
        if row is None:
            raise
        yield BrokenRow(row.line + 1, str(error))


def _fields(path: Path) -> Iterator[dict[str, Any]]:
    return (row.fields for row in _readable_rows(path) if isinstance(row, FileRow))


def _record(columns: Columns, row: FileRow) -> bytes | BrokenRow:
    try:
        record = to_json(columns.record(row.fields), inf_nan_mode="null", serialize_unknown=True)
    except Unreadable as error:
        return BrokenRow(row.line, str(error))
    except ValueError:
        return BrokenRow(row.line, "holds a value that is not text, a number or a time")
    return record if len(record) <= MAX_ROW_CHARS else BrokenRow(row.line, TOO_LONG)


class Chunk(NamedTuple):
    """Rows of one file, as they are sent."""

    path: Path
    first: int
    dates: str | None
    lines: list[int]
    records: list[bytes]
    """A broken row's is empty."""
    is_last: bool = False

    @property
    def body(self) -> bytes:
        """A broken row is sent as null: it is counted, and fixing it later renumbers no other row."""
        return b"[%s]" % b",".join(record or b"null" for record in self.records)


class Problem(NamedTuple):
    kind: str
    file: str
    line: int
    reason: str


class Reader:
    """Turns files into chunks, and keeps count of what became of their rows."""

    def __init__(self, mapping: Mapping[str, str], dates: str | None) -> None:
        self.columns, self._dates = Columns(mapping), dates
        self.counts = Counter(rows=0, loaded=0, repeated=0, broken=0, conflicts=0, dropped=0)
        self.report: Callable[[Problem], None] = self._print
        self.import_id = ""
        """It is empty until there is a row to send."""

    def chunks(self, path: Path, rows: int = _BATCH_ROWS, size: int = _BATCH_BYTES) -> Iterator[Chunk]:
        read = _readable_rows(path)
        self.columns.ahead, read = (
            in_pipe(read) if _is_piped(path) else (LookAhead(partial(_fields, path)), read)
        )
        dates = self._dates or (None if _is_piped(path) else date_order(_timestamps(path, self.columns)))
        chunk, held = Chunk(path, 1, dates, [], []), 0
        for row in read:
            if len(chunk.records) >= rows or held >= size:
                yield chunk
                chunk, held = Chunk(path, chunk.first + len(chunk.records), dates, [], []), 0
            self.counts["rows"] += 1
            record = _record(self.columns, row) if isinstance(row, FileRow) else row
            if isinstance(record, BrokenRow):
                self._problem("broken", path, record.line, record.reason)
                record = b""
            chunk.lines.append(row.line)
            chunk.records.append(record)
            held += len(record)
        if chunk.records:
            yield chunk._replace(is_last=True)

    def count(self, chunk: Chunk, reply: IngestReceipt) -> None:
        self.counts.update(loaded=reply.accepted, repeated=reply.repeated)
        for kind, refusals in (
            ("broken", reply.rejected),
            ("conflicts", reply.conflicts),
            ("dropped", reply.dropped),
        ):
            for refusal in refusals:
                if chunk.records[index := refusal.position - chunk.first]:
                    self._problem(kind, chunk.path, chunk.lines[index], refusal.reason)

    def nothing_loaded(self) -> BadInput:
        unused = list(self.columns.unused)
        hint = f" Use --map FIELD=COLUMN for: {', '.join(unused[:30])}." if unused else ""
        return BadInput(f"No row could be loaded.{hint}" if self.counts["rows"] else "There are no rows.")

    def _problem(self, kind: str, path: Path, line: int, reason: str) -> None:
        self.counts[kind] += 1
        self.report(Problem(kind, str(path), line, reason))

    def _print(self, problem: Problem) -> None:
        seen = self.counts["broken"] + self.counts["conflicts"] + self.counts["dropped"]
        if seen <= _PROBLEMS_SHOWN or not sys.stderr.isatty():
            tell(f"{problem.file}:{problem.line}: {problem.reason}")
        elif seen == _PROBLEMS_SHOWN + 1:
            tell("Further problems are only counted. To see them all, send standard error to a file.")


def send_files(client: Client, reader: Reader, paths: list[Path], app: str | None) -> None:
    next_progress = time.monotonic() + _PROGRESS_SECONDS
    for chunk in (chunk for path in paths for chunk in reader.chunks(path)):
        if not reader.import_id:
            names = [_printable(path.name) for path in paths]
            reader.import_id = client.ingest.begin_import(NewImport(files=names, app=app))
        options = ImportOptions(import_id=reader.import_id, app=app, dates=chunk.dates, first=chunk.first)
        reader.count(chunk, client.ingest.import_rows(chunk.body, options))
        if time.monotonic() >= next_progress:
            next_progress = time.monotonic() + _PROGRESS_SECONDS
            tell(f"{chunk.path}: {chunk.first + len(chunk.records) - 1:,} rows read")


def _printable(name: str) -> str:
    """A file's name need not be UTF-8."""
    return name.encode(errors="replace").decode()
