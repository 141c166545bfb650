"""Reading a file of texts for `casemill corpus`."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from casemill.cli.common import tell
from casemill.lib.bodies.columns import NAMES
from casemill.lib.bodies.dotted import nested, spread_over
from casemill.lib.bodies.exported import input_of
from casemill.lib.bodies.logged import folded
from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.shapes import Unreadable, as_list
from casemill.lib.errors import BadInput
from casemill.lib.files.exports import export_of
from casemill.lib.files.rows import BrokenRow, FileRow, read_rows
from casemill.lib.files.tables import column_name
from casemill.lib.files.values import is_blank
from casemill.platform.settings.curation import MAX_DOCUMENT_CHARS
from casemill_contracts.api.corpora import Document

_TEXT_COLUMNS = dict.fromkeys(
    ("instruction", "prompt", "question", "query", "input", "content", "document", *NAMES["prompt"])
)
"""Every one counts, in this order, since a case may have been copied from any."""
_CHATS = NAMES["messages"]
_IDS = ("sample_id", "request_id", "session_id", "case_id")
_FIRST_BATCH_CHARS, _BATCH_CHARS = 200_000, 4_000_000
_PROGRESS_SECONDS = 5.0
_ROWS_BEFORE_GIVING_UP = 1000


class DocumentFile:
    def __init__(self, path: Path, column: str | None) -> None:
        self._path, self._column = path, column and column_name(column)
        self.skipped = 0

    def batches(self, size: int) -> Iterator[list[Document | BrokenRow]]:
        """A broken row has been reported."""
        batch: list[Document | BrokenRow] = []
        chars, done, sent, next_progress = 0, 0, 0, time.monotonic() + _PROGRESS_SECONDS
        for row in self._rows():
            batch.append(row)
            chars += sum(map(len, row.turns)) if isinstance(row, Document) else 0
            # The first rows are embedded, which is slow, so batches start small and progress shows early.
            if len(batch) >= size or chars >= min(_FIRST_BATCH_CHARS + sent // 10, _BATCH_CHARS):
                yield batch
                batch, chars, done, sent = [], 0, done + len(batch), sent + chars
                if time.monotonic() >= next_progress:
                    next_progress = time.monotonic() + _PROGRESS_SECONDS
                    tell(f"{self._path}: {done:,} rows done")
        if batch:
            yield batch

    def _rows(self) -> Iterator[Document | BrokenRow]:
        """Problems wait until some row has text: a file without the column gets one message, not a million."""
        waiting: list[Document | BrokenRow] = []
        columns: dict[str, None] = {}
        readable = False
        for row in read_rows(self._path):
            if isinstance(row, FileRow):
                fields = {column_name(name): value for name, value in row.fields.items()}
                columns |= {} if readable else dict.fromkeys(fields)
                waiting.append(self._document(row.line, row.fields, fields))
            else:
                waiting.append(row)
            readable |= isinstance(waiting[-1], Document)
            if readable:
                yield from map(self._reported, waiting)
                waiting = []
            elif len(waiting) >= _ROWS_BEFORE_GIVING_UP:
                break
        if not readable:
            problems = (f" Line {row.line}: {row.reason}." for row in waiting if isinstance(row, BrokenRow))
            hint = f" Name the column with --column; there are: {', '.join(list(columns)[:20])}." * bool(
                columns
            )
            raise BadInput(f"{self._path} has no row with text.{next(problems, '')}{hint}")

    def _reported(self, row: Document | BrokenRow) -> Document | BrokenRow:
        if isinstance(row, BrokenRow):
            self.skipped += 1
            tell(f"{self._path}:{row.line}: {row.reason}")
        return row

    def _document(self, line: int, row: Mapping[str, Any], fields: Mapping[str, Any]) -> Document | BrokenRow:
        own = [self._column] if self._column else [name for name in ("text", *_CHATS) if fields.get(name)][:1]
        try:
            turns = [turn for name in own or _TEXT_COLUMNS for turn in _turns(name, fields.get(name))]
            if not (turns or self._column):
                turns = _turns("prompt", _text_elsewhere(row))
        except Unreadable as error:
            return BrokenRow(line, str(error))
        if not turns:
            return BrokenRow(line, f"has no {self._column or 'text'}")
        if sum(map(len, turns)) > MAX_DOCUMENT_CHARS:
            return BrokenRow(line, f"its text is longer than {MAX_DOCUMENT_CHARS:,} characters; split it")
        ids = {name: str(fields[name]) for name in _IDS if not is_blank(fields.get(name))}
        return Document(line=line, turns=turns, **ids)


def _text_elsewhere(row: Mapping[str, Any]) -> Any:
    """In another tool's export, or in a body that a data frame spread over columns."""
    if export_of(row):
        return input_of(row)
    return nested(row, spread_over(tuple(row), NAMES["prompt"], is_body=True)) or None


def _turns(name: str, value: Any) -> list[str]:
    """Of a conversation only what the user wrote counts, as in a case."""
    if value is None or value != value:
        return []
    listed = as_list(value) if name in _CHATS or isinstance(value, list) else None
    messages = to_messages(listed or folded({"prompt": value}).get("messages") or [], "user")
    return [
        each.content for each in messages if each.role == "user" and each.content and each.content.strip()
    ]
