"""The work of `casemill run`: reads files, sends their rows in batches, and keeps count."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic_core import to_json

from casemill.cli.common import tell
from casemill.client import Client
from casemill.lib.bodies.columns import Columns
from casemill.lib.bodies.shapes import Unreadable
from casemill.lib.errors import BadInput
from casemill.lib.files.rows import MAX_ROW_CHARS, TOO_LONG, BrokenRow, FileRow, read_rows
from casemill.lib.files.values import date_order, is_blank
from casemill_contracts.api.ingest import ImportOptions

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


def _record(columns: Columns, row: FileRow) -> bytes | BrokenRow:
    try:
        record = to_json(columns.record(row.fields), inf_nan_mode="null", serialize_unknown=True)
    except Unreadable as error:
        return BrokenRow(row.line, str(error))
    except ValueError:
        return BrokenRow(row.line, "holds a value that is not text, a number or a time")
    return record if len(record) <= MAX_ROW_CHARS else BrokenRow(row.line, TOO_LONG)


class Import:
    def __init__(
        self, client: Client, mapping: Mapping[str, str], app: str | None, dates: str | None
    ) -> None:
        self._client, self._app, self._dates = client, app, dates
        self.columns = Columns(mapping)
        self.counts = Counter(rows=0, loaded=0, repeated=0, broken=0, conflicts=0, dropped=0)
        self._next_progress = time.monotonic() + _PROGRESS_SECONDS

    def load(self, path: Path) -> None:
        lines: list[int] = []
        records: list[bytes] = []
        size, position = 0, 1
        dates = self._dates or (None if _is_piped(path) else date_order(_timestamps(path, self.columns)))
        for row in _readable_rows(path):
            self.counts["rows"] += 1
            record = _record(self.columns, row) if isinstance(row, FileRow) else row
            if isinstance(record, BrokenRow):
                self._problem("broken", path, *record)
                record = b""
            lines.append(row.line)
            records.append(record)
            size += len(record)
            if len(records) >= _BATCH_ROWS or size >= _BATCH_BYTES:
                self._send(path, lines, records, position, dates)
                lines, records, size, position = [], [], 0, position + len(records)
        self._send(path, lines, records, position, dates)

    def _send(
        self, path: Path, lines: list[int], records: list[bytes], first: int, dates: str | None
    ) -> None:
        """A broken row is sent as null: it is counted, and fixing it later renumbers no other row."""
        if not records:
            return
        body = b"[%s]" % b",".join(record or b"null" for record in records)
        reply = self._client.ingest.import_rows(body, ImportOptions(app=self._app, dates=dates, first=first))
        self.counts.update(loaded=reply.accepted, repeated=reply.repeated)
        for kind, refusals in (
            ("broken", reply.rejected),
            ("conflicts", reply.conflicts),
            ("dropped", reply.dropped),
        ):
            for refusal in refusals:
                if records[index := refusal.position - first]:
                    self._problem(kind, path, lines[index], refusal.reason)
        if time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
            tell(f"{path}: {first + len(records) - 1:,} rows read")

    def _problem(self, kind: str, path: Path, line: int, reason: str) -> None:
        self.counts[kind] += 1
        seen = self.counts["broken"] + self.counts["conflicts"] + self.counts["dropped"]
        if seen <= _PROBLEMS_SHOWN or not sys.stderr.isatty():
            tell(f"{path}:{line}: {reason}")
        elif seen == _PROBLEMS_SHOWN + 1:
            tell("Further problems are only counted. To see them all, send standard error to a file.")
