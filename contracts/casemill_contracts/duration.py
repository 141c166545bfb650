"""A length of time, as people write one."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field

ALL_TIME = "all"
_DAYS_BACK = {"today": 0, "yesterday": 1}
_SPELLINGS = {
    "seconds": "s sec secs second seconds",
    "minutes": "m min mins minute minutes",
    "hours": "h hr hrs hour hours",
    "days": "d day days",
    "weeks": "w week weeks",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
NUMBER = re.compile(r"\d+(?:\.\d+)?")
_PART = re.compile(rf"({NUMBER.pattern}) ?({'|'.join(_UNITS)})(?![a-z]) ?")


def _short_duration(value: object) -> object:
    text = value.strip() if isinstance(value, str) else ""
    if NUMBER.fullmatch(text):
        return timedelta(seconds=float(text))
    if not re.fullmatch(f"(?:{_PART.pattern})+", text):
        return value
    return sum((timedelta(**{_UNITS[unit]: float(size)}) for size, unit in _PART.findall(text)), timedelta())


def ago(value: object, now: datetime | None = None) -> object:
    """For a length with its unit, such as `24h`, the time that long ago. Anything unknown is left as it is.

    `today` and `yesterday` are the start of that day in UTC.
    """
    now = now or datetime.now(UTC)
    if isinstance(value, str) and (days := _DAYS_BACK.get(value.strip().lower())) is not None:
        return now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days)
    if not isinstance(value, str) or NUMBER.fullmatch(value.strip()):
        return value
    try:
        length = _short_duration(value)
        return now - length if isinstance(length, timedelta) else value
    except OverflowError:
        raise ValueError("that is too long ago") from None


Duration = Annotated[timedelta, Field(ge=timedelta(0)), BeforeValidator(_short_duration)]
"""Written as `90s`, `15m`, `1h30m`, `7d` or `2 weeks`."""
