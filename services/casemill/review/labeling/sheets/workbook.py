"""A sheet as an xlsx workbook, with the guideline beside it. It is made in memory, and every cell is text."""

import io
import math
import unicodedata
from collections.abc import Sequence
from typing import Any

from xlsxwriter import Workbook

from casemill.lib.errors import TooLarge
from casemill.lib.files.sheets import cell_text, guarded, shortened
from casemill.review.labeling.sheets.contents import TO_FILL, Cells, Sheet
from casemill.review.labeling.tables.guidelines import GuidelineRow
from casemill_contracts.api.label_files import MAX_SHEET_ROWS, PRIVACY

MAX_TEXT_BYTES = 64 * 2**20
"""Packed, that is within what an upload may have."""

_HELP = {
    "label": f"pass or fail. Choose {PRIVACY} if personal data is visible: that withdraws the conversation.",
    "annotator": "Your name, spelt the same in every row.",
    "critical": "yes for a failure that could cause real harm.",
    "codes": "Why it failed. Pick a code, or type several with ; between them.",
    "wrong_at": "The number of the assistant's message that went wrong. Empty means the final answer.",
    "corrected_answer": "What the answer should have been.",
    "must_say": "Phrases that a good answer must contain, one on each line.",
    "must_not_say": "Phrases that a good answer must not contain, one on each line.",
    "must_call": "Tools that must be called, one on each line.",
    "must_not_call": "Tools that must not be called, one on each line.",
    "rubric": "On each line, a sentence that is true of a good answer.",
    "note": "Anything else. It is saved only if the row has a label.",
}
_LEADING = ("sample_id", "conversation", "label", "annotator", "critical", "codes", "wrong_at")
_WIDTHS = {
    "wrong_at": 10,
    "conversation": 90,
    "corrected_answer": 40,
    "note": 30,
    "checks": 30,
    "label": 9,
    "critical": 9,
}
_WIDTH, _ID_WIDTH = 18, 12
_LINE_POINTS, _MAX_ROW_POINTS = 15, 409
_ABOUT = "Guideline"


def rows_that_fit(sheet: Sheet) -> list[Cells]:
    rows, size = list[Cells](), 0
    for row in sheet.rows:
        rows.append({name: shortened(cell_text(row.get(name))) for name in sheet.columns})
        size += sum(len(cell.encode()) for cell in rows[-1].values())
        if len(rows) > MAX_SHEET_ROWS or size > MAX_TEXT_BYTES:
            raise TooLarge(
                f"A workbook holds {MAX_SHEET_ROWS:,} rows and {MAX_TEXT_BYTES >> 20} MiB of text, and this export "
                f"exceeds that after {len(rows) - 1:,} rows. Choose fewer, or export CSV."
            )
    return rows


def workbook(sheet: Sheet, rows: Sequence[Cells], guideline: GuidelineRow, advice: str = "") -> bytes:
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        table, about = book.add_worksheet(sheet.name.capitalize()), book.add_worksheet(_ABOUT)
        # The format `@` keeps what people type as text too, be it `=`, `- a list` or `1/2`.
        plain = {"num_format": "@", "text_wrap": True, "valign": "top"}
        text, heading = book.add_format(plain), book.add_format(plain | {"bold": True, "bg_color": "#E0E4E8"})
        to_fill = book.add_format(plain | {"bold": True, "bg_color": "#FFF2CC"})
        columns = [name for name in dict.fromkeys((*_LEADING, *sheet.columns)) if name in sheet.columns]
        widths = [_ID_WIDTH, *(_WIDTHS.get(name, _WIDTH) for name in columns[1:])]
        _write(table, [columns, *([row[name] for name in columns] for row in rows)], widths, text)
        lines = _about(rows, guideline, advice)
        codes = [[code, guideline.descriptions.get(code, "")] for code in guideline.codes]
        _write(about, lines + codes, (28, 100), text)
        for index, (title, _) in enumerate(lines):
            if title:
                about.write_string(index, 0, title, heading)
        choices = {"label": ["pass", "fail", PRIVACY], "critical": ["yes", "no"]}
        of_codes = {"codes": f"={_ABOUT}!$A${len(lines) + 1}:$A${len(lines) + len(codes)}"} if codes else {}
        for index, name in enumerate(columns):
            table.write_string(0, index, name, to_fill if name in TO_FILL else heading)
            if name in _HELP and rows:
                table.data_validation(
                    1, index, len(rows), index, _entry(name, (choices | of_codes).get(name))
                )
        table.freeze_panes(1, 0)
        table.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return file.getvalue()


def _entry(column: str, choices: object) -> dict[str, Any]:
    rule = {"validate": "list", "source": choices} if choices else {"validate": "any"}
    # A list can offer one code only, so it must not refuse several.
    return rule | {"input_title": column, "input_message": _HELP[column], "show_error": column == "label"}


def _about(rows: Sequence[Cells], guideline: GuidelineRow, advice: str) -> list[list[str]]:
    """It never names the filter, which could tell labelers what to expect."""
    lines = []
    if rows:
        first, last = min(row["delete_by"] for row in rows), max(row["delete_by"] for row in rows)
        later = f" To keep it until {last}, delete each row by its delete_by date." * (last > first)
        lines += [
            ["Exported by", f"{rows[0]['exported_by']} on {rows[0]['exported_at'][:10]}"],
            ["Delete by", f"{first}. Delete this file and every copy: Casemill cannot erase them.{later}"],
        ]
    how = "Fill in the yellow columns from the top, without skipping a row, and upload the file."
    lines += [["How to label", how], *([["Quality estimate", advice]] if advice else [])]
    lines.append(["Guideline version", guideline.version])
    # A row can be only so high, so each paragraph has its own.
    paragraphs = filter(str.strip, guideline.text.splitlines())
    lines += [["" if index else "Guideline", shortened(each)] for index, each in enumerate(paragraphs)]
    return [*lines, ["Failure codes", ""]]


def _write(table: Any, rows: Sequence[Sequence[str]], widths: Sequence[int], text: Any) -> None:
    for index, width in enumerate(widths):
        table.set_column(index, index, width, text)
    for number, cells in enumerate(rows):
        for index, cell in enumerate(cells):
            if cell:
                # The import takes the guard off a cell that has one, so such a text needs a second.
                table.write_string(number, index, guarded(cell) if cell.startswith("'") else cell, text)
        # Not every program fits a row to its text when it opens a file.
        lines = max(_lines(cell, width) for cell, width in zip(cells, widths, strict=True))
        table.set_row(number, min(lines * _LINE_POINTS, _MAX_ROW_POINTS))


def _lines(cell: str, width: int) -> int:
    shown = cell[: width * _MAX_ROW_POINTS // _LINE_POINTS].split("\n")
    return sum(max(math.ceil(_letters(line) / width), 1) for line in shown)


def _letters(line: str) -> int:
    return len(line) + (0 if line.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in line))
