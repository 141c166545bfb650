import io
import subprocess
import sys
from datetime import datetime
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from xlsxwriter import Workbook

from casemill.lib.errors import BadInput
from casemill.lib.files.rows import BrokenRow, FileRow, Wanted, read_rows

SHEET, STYLES, STRINGS = "xl/worksheets/sheet1.xml", "xl/styles.xml", "xl/sharedStrings.xml"
TABLE = [["Sample ID", "Label"], ["a", "pass"]]
ROWS = [FileRow(2, {"sample_id": "a", "label": "pass"})]
LABELS = Wanted(columns=("sample_id", "label"), ignored=("conversation",))


def book(*sheets, **options):
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True, "default_date_format": "d/m/yy"} | options) as made:
        for rows in sheets:
            sheet = made.add_worksheet()
            for number, cells in enumerate(rows):
                sheet.write_row(number, 0, cells)
    return file.getvalue()


def changed(content, part, old, new):
    file = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as target:
        assert old in source.read(part)
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new, 1 if name == part else 0))
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, *wanted):
        (tmp_path / "file").write_bytes(content)
        return list(read_rows(tmp_path / "file", *wanted))

    return read


@pytest.mark.parametrize("date_1904", [False, True])
def test_cells_read_as_a_csv_files_would(read, date_1904):
    day = datetime.fromisoformat("2026-03-01T12:30")
    cells = [" one\r\ntwo ", 7, 0.1 + 0.2, True, day, 123456789012345678.0, None]

    (row,) = read(book([["Report"], [], list("abcdefg"), cells], date_1904=date_1904))

    texts = ["one\ntwo", "7", "0.3", "TRUE", "2026-03-01 12:30:00", "1.23456789012346E+17", ""]
    assert row == FileRow(4, dict(zip("abcdefg", texts, strict=True)))


def test_the_sheet_with_the_table_is_found_and_two_such_are_refused(read):
    summary = [["Sheet name", "Table name"], ["Tasks", "Table 1"]]

    assert read(book([["Read me"]], [], TABLE)) == read(book(summary, TABLE), LABELS) == ROWS
    with pytest.raises(BadInput, match="2 of its sheets have a table"):
        read(book(TABLE, TABLE), LABELS)
    hidden = changed(book(summary, TABLE), "xl/workbook.xml", b'sheetId="1"', b'sheetId="1" state="hidden"')
    assert read(hidden) == ROWS


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        (STYLES, b"</fills>", b"<fill/></fills>"),
        (SHEET, b'<dimension ref="A1:B2"/>', b'<dimension ref="A1"/>'),
        (SHEET, b"</sheetData>", b'<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'),
        (SHEET, b"</sheetData>", b'</sheetData><autoFilter ref="A1"><filterColumn odd="1"/></autoFilter>'),
        (SHEET, b't="s"><v>3</v>', b't="inlineStr"><is><r><t>pa</t></r><r><t>ss</t></r></is>'),
        (SHEET, b't="s"><v>3</v>', b't="str"><f>LOWER("PASS")</f><v>pass</v>'),
    ],
    ids=["empty fill", "wrong size", "far cell", "odd filter", "inline text", "formula"],
)
def test_what_other_programs_write_costs_no_row(read, part, old, new):
    assert read(changed(book(TABLE), part, old, new)) == ROWS


def test_a_formula_without_a_result_is_not_taken_for_an_empty_cell(read):
    (row,) = read(changed(book(TABLE), SHEET, b't="s"><v>3</v>', b"><f>A1</f><v/>"))

    assert (type(row), row.line, "never calculated" in row.reason) == (BrokenRow, 2, True)


@pytest.mark.parametrize(
    "content",
    [
        book(TABLE)[:-30],
        changed(book(TABLE), SHEET, b't="s"><v>3</v>', b"><v>SECRET</v>"),
        changed(book(TABLE), STRINGS, b"<sst", b'<!DOCTYPE sst [<!ENTITY a "SECRET">]><sst'),
    ],
    ids=["cut short", "text as a number", "entities"],
)
def test_a_damaged_workbook_is_refused_without_its_text(read, content):
    with pytest.raises(BadInput, match="damaged") as refusal:
        read(content)

    assert "SECRET" not in str(refusal.value)


def test_a_csv_row_has_the_number_that_a_spreadsheet_shows(read):
    text = 'sep=;\nLabels\n\nsample_id;conversation;label\na;"one\n\ntwo";pass\n\nb;"\n";fail;more\nc;;fail\n'

    assert [(row.row, row.line) for row in read(text.encode(), LABELS)] == [(4, 5), (6, 9), (7, 11)]


def test_an_ignored_column_may_be_in_any_encoding(read):
    text = "sample_id,conversation,label,note\na,我的订单,pass,\nb,,fail,答非所问\n"

    first, second = read(text.encode("gbk"), LABELS)

    assert (first.fields, "UTF-8" in second.reason) == ({"sample_id": "a", "label": "pass", "note": ""}, True)


_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import casemill.lib.files.workbooks
from casemill.lib.errors import BadInput
from casemill.lib.files.rows import Wanted, read_rows
import psutil
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 30 * 2**20,) * 2)
for name in sys.argv[1:]:
    try:
        sum(1 for _ in read_rows(Path(name), Wanted(max_workbook_bytes=16 * 2**20)))
    except BadInput as error:
        print(error)
"""


def test_a_small_file_that_unfolds_is_refused_within_a_cap_on_memory(tmp_path):
    repeated = b'<row><c t="s"><v>3</v></c></row>' * 1000 + b"</sheetData>"
    bombs = {
        "unpacks to more than 16 MiB": changed(book(TABLE), STRINGS, b"pass", b"x" * 2**26),
        "too many cells": changed(book(TABLE), SHEET, b"</row>", b"<c/>" * 2**21 + b"</row>"),
        "hold too much": changed(
            changed(book(TABLE), STRINGS, b"pass", b"x" * 2**20), SHEET, b"</sheetData>", repeated
        ),
    }
    files = [tmp_path / str(number) for number in range(len(bombs))]
    for file, content in zip(files, bombs.values(), strict=True):
        file.write_bytes(content)

    said = subprocess.check_output([sys.executable, "-c", _UNDER_A_CAP, *files], text=True).splitlines()

    assert all(cause in line for cause, line in zip(bombs, said, strict=True))
