"""CSV that a spreadsheet opens as text, whatever users wrote."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

MAX_CELL_CHARS = 32_000
"""Excel spills a cell of more than 32,767 characters into the next row."""

_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return guarded(value)
        case list():
            return guarded("; ".join(value))
    return json.dumps(value, ensure_ascii=False)


def shortened(text: str) -> str:
    """Cut the middle, since a conversation's start and end matter most."""
    if len(text) <= MAX_CELL_CHARS:
        return text
    half = MAX_CELL_CHARS // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters do not fit in a cell …]\n{text[-half:]}"


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    # Without the byte order mark, Excel reads Chinese as Latin-1.
    yield "\ufeff" + _line(columns)
    for row in rows:
        yield _line([_cell(row.get(column)) for column in columns])


def _line(cells: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()
