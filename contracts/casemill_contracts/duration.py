"""A length of time, as people write one."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

ALL_TIME = "all"
_LONGEST_DAYS = 36_500
"""Any date can be moved this far."""
_DAYS_BACK = {"today": 0, "yesterday": 1}
_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86_400: "d day days",
    604_800: "w week weeks",
}
_UNITS = {spelling: seconds for seconds, spellings in _SPELLINGS.items() for spelling in spellings.split()}
NUMBER = re.compile(r"\d+(?:\.\d+)?")
_PART = re.compile(rf"({NUMBER.pattern}) ?({'|'.join(_UNITS)})(?![a-z]) ?")


def _short_duration(value: object) -> object:
    text = value.strip() if isinstance(value, str) else ""
    if NUMBER.fullmatch(text):
        text += "s"
    if not re.fullmatch(f"(?:{_PART.pattern})+", text):
        return value
    seconds = sum(float(size) * _UNITS[unit] for size, unit in _PART.findall(text))
    if seconds > _LONGEST_DAYS * 86_400:
        raise ValueError(f"must be at most {_LONGEST_DAYS}d")
    return timedelta(seconds=seconds)


def between(least: str, most: str = f"{_LONGEST_DAYS}d") -> AfterValidator:
    """Limits a `Duration`. Pydantic's own limits would override each other, and be shown as Python's code."""
    low, high = _short_duration(least), _short_duration(most)

    def check(length: Any) -> Any:
        if not low <= length <= high:
            raise ValueError(f"must be at least {least}" if length < low else f"must be at most {most}")
        return length

    return AfterValidator(check)


def ago(value: object, now: datetime | None = None) -> object:
    """For a length with its unit, such as `24h`, the time that long ago. Anything unknown is left as it is.

    `today` and `yesterday` are the start of that day in UTC.
    """
    now = now or datetime.now(UTC)
    if isinstance(value, str) and (days := _DAYS_BACK.get(value.strip().lower())) is not None:
        return now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days)
    if not isinstance(value, str) or NUMBER.fullmatch(value.strip()):
        return value
    length = _short_duration(value)
    return now - length if isinstance(length, timedelta) else value


Duration = Annotated[timedelta, BeforeValidator(_short_duration), between("0s")]
"""Written as `90s`, `15m`, `1h30m`, `7d` or `2 weeks`."""
