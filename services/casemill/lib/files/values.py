"""Numbers, truth values and times as people and spreadsheets spell them.

Each function raises a ValueError that says what was expected, and never quotes the value.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from casemill_contracts.api.ingest import DateOrder

_BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"}
_TRUTH = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,.])\d{3}")
_MANY_GROUPS = re.compile(r"[+-]?[1-9]\d{0,2}([,.])\d{3}(?:\1\d{3})*(?:(?!\1)[,.]\d+)?")
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2}(?:\d{2})?\b")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DEFAULT_DATES = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
_MAX_CHARS = 64
_DECIMALS = re.compile(r"[+-]?\d[\d.,]*([.,])\d+(?:[Ee][+-]?\d+)?")
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")
_ERROR_CELL = re.compile(r"#\D.{0,24}|[^\W\d]{3,8}: ?5\d\d")


def is_blank(value: object) -> bool:
    """Whether a cell that should hold a number, a time or an id holds none."""
    if isinstance(value, str):
        return value.strip().lower() in _BLANK
    return value is None or value != value


def is_error_cell(value: object) -> bool:
    """A formula that failed, in any language: `#DIV/0!`, `#WERT!`, LibreOffice's `Err:502`."""
    return isinstance(value, str) and not is_blank(value) and _ERROR_CELL.fullmatch(value.strip()) is not None


def check_id(value: object) -> None:
    """A spreadsheet saves a long number as 1.23457E+17, and different ids then become one."""
    if isinstance(value, str) and _ROUNDED_ID.fullmatch(value):
        raise ValueError(
            "is a number that a spreadsheet rounded, like 1.23457E+17, and its digits are lost; "
            "use the original file, or open that with the column as text"
        )


def truth(value: object) -> bool | None:
    """None if the value does not spell one."""
    return _TRUTH.get(str(value).strip().lower())


def number(value: object, *, whole: bool = False) -> float:
    """`1,234` is read only where a whole number is expected: elsewhere it could be two different ones."""
    if not isinstance(value, int | float | str) or len(text := str(value)) > _MAX_CHARS:
        raise ValueError("is not a number")
    if not isinstance(value, str):
        return float(value)
    text = re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", text))
    if grouped := _GROUPED.fullmatch(text):
        if not whole and grouped[1] == ",":
            raise ValueError("has a comma that could mark thousands or decimals; write it without one")
        text = text.replace(grouped[1], "") if whole else text
    elif grouped := _MANY_GROUPS.fullmatch(text):
        text = text.replace(grouped[1], "")
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ValueError("is not a number") from None


def is_ambiguous(value: object) -> bool:
    """`1.500` and `1,500` are each one and a half in some countries, and fifteen hundred in others."""
    return isinstance(value, str) and _GROUPED.fullmatch(value.strip("$ ")) is not None


def decimal_mark(value: object) -> str | None:
    """The one that a number shows beyond doubt."""
    if not isinstance(value, str) or len(value) > _MAX_CHARS or is_ambiguous(value):
        return None
    if not (found := _DECIMALS.fullmatch(value.strip("$ "))):
        return None
    if value.count(found[1]) == 1:
        return found[1]
    return {".": ",", ",": "."}[found[1]] if _MANY_GROUPS.fullmatch(found[0]) else None


def with_point(text: str, mark: str) -> str:
    """A number whose decimal mark is known, as `number` reads it."""
    return text.replace("." if mark == "," else ",", "").replace(",", ".")


def moment(value: object, order: DateOrder | None = None) -> datetime:
    """A time without a zone is taken as UTC."""
    try:
        found = value if isinstance(value, datetime) else _parse_moment(str(value).strip(), order)
        found = found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except OverflowError:
        found = _EPOCH
    if not 1980 <= found.year < 2100:
        raise ValueError("is not between 1980 and 2099")
    return found


def date_order(cells: Iterable[object]) -> DateOrder | None:
    """What the first date with a day past the twelfth shows. It reads no further than it must."""
    for cell in cells:
        if not (numeric := _DAY_AND_MONTH.match(str(cell).strip())):
            break
        if max(first := int(numeric[1]), int(numeric[3])) > 12:
            return "day-first" if first > 12 else "month-first"
    return None


def as_exported(cell: str, exported: Collection[str]) -> str:
    """A spreadsheet opens a CSV file's `2.0` as 2 and `2026-03-01` as a date. This finds which text that was."""
    if cell in exported:
        return cell
    same = [each for each in exported if _readings(each) & _readings(cell)]
    return same[0] if len(same) == 1 else cell


@lru_cache(maxsize=1024)
def _readings(text: str) -> set[object]:
    found = set[object]()
    with suppress(ValueError):
        found.add(number(text))
    for order in "day-first", "month-first":
        with suppress(ValueError):
            found.add(moment(text, order))
    return found


def _parse_moment(text: str, order: DateOrder | None) -> datetime:
    if len(text) > _MAX_CHARS:
        raise ValueError("is not a date and time")
    if re.fullmatch(r"(\d{5}|\d{9,13}|\d{15,})([.,]\d+)?", text):
        return _from_count(float(text.replace(",", ".")))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_words(text, order)


def _from_count(count: float) -> datetime:
    """A spreadsheet's days, or Unix time in any unit: within our years their ranges do not overlap."""
    if count < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(milliseconds=round(count * 86_400_000))
    while count > 1e11:
        count /= 1000
    return _EPOCH + timedelta(seconds=count)


def _from_words(text: str, order: DateOrder | None) -> datetime:
    from dateutil import parser

    text = re.sub("[年月]", "-", text).replace("日", " ")
    numeric = _DAY_AND_MONTH.match(text)
    if numeric and not order:
        first, second = int(numeric[1]), int(numeric[3])
        if numeric[2] != "." and first != second and max(first, second) <= 12:
            raise ValueError("could be day or month first; say which with --dates, or write 2024-12-31")
    day_first = bool(numeric and (order == "day-first" if order else numeric[2] == "."))
    # JavaScript's `GMT+0200` is ahead of UTC, and dateutil would read it as behind.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)| \(.*\)$", "", text)
    try:
        # Whatever the text leaves out is taken from the default, so two defaults must agree.
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
            for default in _DEFAULT_DATES
        )
    except (ValueError, ArithmeticError):
        raise ValueError("is not a date and time such as 2024-12-31T23:59:00+01:00") from None
    if one != other:
        raise ValueError("lacks its day, month or year")
    return one


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError  # names such as CST mean several zones
    return offset or 0
