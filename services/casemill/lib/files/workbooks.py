"""The table in an xlsx workbook, with its cells as the text that a CSV file would have.

This takes only the parts of openpyxl that read values. Its `load_workbook` gives up on styles and filters that
other programs write, pads every row to the size that a sheet claims, and quotes cells in its warnings.
"""

import io
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, iterparse
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.datetime import from_excel
from openpyxl.worksheet._reader import DATA_TAG, FORMULA_TAG, ROW_TAG, WorkSheetParser

from casemill.lib.files.tables import HEAD_ROWS, Record, TableRow, column_name, find_header, table_rows

_PIECE_BYTES = 2**18
_MAX_PARTS = 2000
_BYTES_PER_MARK = 64
"""A tag or attribute takes three bytes in the file and a hundred in memory, so they are counted too."""
_MAX_INDEX_BYTES, _MAX_INDEX_TAGS = 16 * 2**20, 100_000
_READ_PER_BYTE = 4
"""Cells can repeat one stored text, and one cell far to the right makes a long row."""
_CONTROL = re.compile("_x(00[01][0-9A-F])_")
_DAMAGED = "it is damaged, or an archive that is not an Excel workbook; save it as CSV or .xlsx"
_NO_RESULT = "has a formula that was never calculated; open the file in a spreadsheet and save it"
_FAULTS = (BadZipFile, zlib.error, EOFError, ParseError, OSError, RuntimeError, ArithmeticError)
_MISREADINGS = (ValueError, TypeError, LookupError, AttributeError)


class _Refused(ValueError):
    """Unlike a library's error, it quotes nothing."""


def workbook_rows(file: IO[bytes], columns: Collection[str], max_bytes: int) -> Iterator[TableRow]:
    """Those of the one visible sheet that has a table, or that has these `columns`. `max_bytes` is unpacked."""
    try:
        book = _Book(file if file.seekable() else io.BytesIO(file.read()), max_bytes)
        yield from _table(book, columns)
    except _Refused:
        raise
    except (*_FAULTS, *_MISREADINGS):
        raise ValueError(_DAMAGED) from None


def _table(book: "_Book", columns: Collection[str]) -> Iterator[TableRow]:
    tables = []
    for records in map(book.records, book.sheets):
        head = list(islice(records, HEAD_ROWS))
        if header := find_header(head, columns):
            has_columns = set(columns) <= set(map(column_name, header.cells))
            fit = (has_columns, head[-1].row > header.row, sum(map(bool, header.cells)) > 1)
            tables.append((fit, table_rows(chain(head, records), header.row)))
    best = max((fit for fit, _ in tables), default=None)
    found = [rows for fit, rows in tables if fit == best]
    if best and best[0] and len(found) > 1:
        raise _Refused(f"{len(found)} of its sheets have a table; hide or delete all but one")
    return found[0] if found else iter(())


class _Archive(ZipFile):
    def check(self, max_bytes: int) -> None:
        """Before anything is parsed, and a piece at a time."""
        parts, marks = self.infolist(), 0
        if len(parts) > _MAX_PARTS or any(p.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for p in parts):
            raise _Refused(_DAMAGED)
        if sum(part.file_size for part in parts) > max_bytes:
            raise _Refused(f"it unpacks to more than {max_bytes >> 20:,} MiB; split it")
        for part in parts:
            with self.open(part) as content:
                seen = b""
                while piece := content.read(_PIECE_BYTES):
                    marks += piece.count(b"<") + piece.count(b"=")
                    if marks > max_bytes // _BYTES_PER_MARK:
                        raise _Refused("it has too many cells, counting empty ones with a format; split it")
                    # No spreadsheet writes one, and its entities could expand without end. UTF-16 has the zeros.
                    if b"<!DOCTYPE" in (seen := seen[-8:] + piece.replace(b"\0", b"")):
                        raise _Refused(_DAMAGED)

    def read(self, name: str | ZipInfo, pwd: bytes | None = None) -> bytes:
        """For the lists of sheets and styles, which are parsed whole. The inherited one trusts a part's size."""
        with self.open(name) as part:
            content = part.read(_MAX_INDEX_BYTES)
        if len(content) == _MAX_INDEX_BYTES or content.count(b"<") > _MAX_INDEX_TAGS:
            raise _Refused("it has too many sheets, names or styles; copy the table into a new workbook")
        return content


class _Book:
    def __init__(self, file: IO[bytes], max_bytes: int) -> None:
        self._archive = _Archive(file)
        self._archive.check(max_bytes)
        self._left = max_bytes * _READ_PER_BYTE
        reader: Any = ExcelReader(file, keep_links=False)
        reader.archive = self._archive
        reader.read_manifest()
        reader.read_workbook()
        reader.read_strings()
        # Styles only say which numbers are dates. Without them a date is its count of days, which is read too.
        with suppress(*_MISREADINGS):
            apply_stylesheet(self._archive, reader.wb)
        self._epoch, self._dates = reader.wb.epoch, set(reader.wb._date_formats)
        self._strings = reader.shared_strings
        self.sheets = [part.target for sheet, part in reader.parser.find_sheets() if sheet.state == "visible"]
        if not self.sheets:
            raise _Refused(_DAMAGED)

    def records(self, sheet: str) -> Iterator[Record]:
        parser, number = WorkSheetParser(None, self._strings, data_only=True), 0
        with self._archive.open(sheet) as content:
            for _, element in iterparse(content):
                if element.tag == DATA_TAG:
                    return
                if element.tag == ROW_TAG:
                    number, parser.col_counter = int(element.get("r", number + 1)), 0
                    if cells := self._cells(parser, element):
                        yield Record(number, number, cells)
                    element.clear()

    def _cells(self, parser: Any, row: Element) -> list[str] | str:
        filled = {}
        for element in row:
            cell = parser.parse_cell(element)
            if cell["value"] is None:
                if element.find(FORMULA_TAG) is not None and element.get("t") != "str":
                    return _NO_RESULT
            elif text := self._text(cell["value"], cell["style_id"] in self._dates):
                filled[cell["column"]] = text
        width = max(filled, default=0)
        self._spend(width)
        return [filled.get(column, "") for column in range(1, width + 1)]

    def _text(self, value: object, is_date: bool) -> str:
        if isinstance(value, str):
            self._spend(len(value))
            return _CONTROL.sub(lambda code: chr(int(code[1], 16)), value).replace("\r\n", "\n").strip()
        if isinstance(value, bool):
            return str(value).upper()
        if is_date and isinstance(value, int | float):
            with suppress(OverflowError, ValueError):
                return str(from_excel(value, self._epoch))
        # A spreadsheet keeps 15 digits. A longer id then shows as rounded, and is refused as in CSV.
        return f"{value:.15G}" if isinstance(value, float) else str(value)

    def _spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise _Refused("its cells hold too much; split it")
