"""The values of an export's row, whether JSON, Parquet, a data frame or a spreadsheet wrote them."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_amount, as_dict, as_name, structured
from casemill.lib.files import values
from casemill.lib.files.tables import column_name
from casemill_contracts.api.ingest import DateOrder

Row = Mapping[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WHOLE = re.compile(r"\d+\.0")


def named(row: Any) -> dict[str, Any]:
    """The cells that have a value, by `column_name`. Columns such as `inputs.question` are put together again."""
    if not isinstance(row, dict):
        raise Unreadable("a row inside it is not an object")
    cells: dict[str, Any] = {}
    for column, value in present(row).items():
        head, *path = column.split(".", 8)
        *parents, leaf = column_name(head), *path
        node = cells
        for step in parents:
            node[step] = dict(as_dict(node.get(step)))
            node = node[step]
        node[leaf] = _member(value) if path else value
    return cells


def _member(cell: Any) -> Any:
    """Part of an object. There a list of plain values, which by itself could be someone's text, is a list."""
    is_list = isinstance(cell, str) and cell.startswith("[") and cell.endswith("]")
    return as_dict(f"{{'list': {cell}}}").get("list", structured(cell)) if is_list else cell


def present(fields: Row) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "", "\\N")}


def listed(value: Any, what: str) -> list[Any]:
    if not isinstance(value := [] if values.is_blank(value) else structured(value), list):
        raise Unreadable(f"its {what} are not a list")
    return value


def body(value: Any) -> Any:
    """None for what tools write in place of an input or output that they do not have."""
    return None if value in ("{}", "[]", "null", {}, []) else value


def identifier(value: Any) -> str:
    """Empty for none. An id column with gaps comes out of a data frame as 17.0."""
    if values.is_blank(value):
        return ""
    if isinstance(value, float | str) and _WHOLE.fullmatch(str(value)):
        return str(value).removesuffix(".0")
    try:
        values.check_id(value)
    except ValueError as error:
        raise Unreadable(f"one of its ids {error}") from None
    if (name := as_name(value)) is None:
        raise Unreadable("one of its ids is not a short text or a whole number")
    return name


def amount(value: Any, *, whole: bool = False) -> float | None:
    """A figure that cannot be read costs only itself."""
    try:
        found = None if value is None else as_amount(values.number(value, whole=whole))
    except ValueError:
        return None
    return int(found) if whole and found is not None else found


def time_ns(value: Any, what: str, dates: DateOrder | None = None) -> int:
    """Zero for none."""
    if values.is_blank(value) or value in (0, "0"):
        return 0
    try:
        at = values.moment(int(value) if isinstance(value, float) and 1e15 < value < 1e20 else value, dates)
    except ValueError as error:
        raise Unreadable(f"its {what} {error}") from None
    return (at - _EPOCH) // timedelta(microseconds=1) * 1000


def seconds_between(start_ns: int, end_ns: int) -> float | None:
    return (end_ns - start_ns) / 1e9 if 0 < start_ns <= end_ns else None


def prefixed(prefix: str, fields: Row) -> dict[str, Any]:
    return {f"{prefix}{name}": value for name, value in fields.items()}
