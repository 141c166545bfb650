"""A length of time, as people write one."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field

ALL_TIME = "all"
_DAYS_BACK = {"today": 0, "yesterday": 1}
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _short_duration(value: object) -> object:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", value.strip()) if isinstance(value, str) else None
    return timedelta(**{_UNITS[match[2] or "s"]: float(match[1])}) if match else value


def ago(value: object, now: datetime | None = None) -> object:
    """For a length with its unit, such as `24h`, the time that long ago. Anything unknown is left as it is.

    `today` and `yesterday` are the start of that day in UTC.
    """
    now = now or datetime.now(UTC)
    if isinstance(value, str) and (days := _DAYS_BACK.get(value.strip().lower())) is not None:
        return now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days)
    if not (isinstance(value, str) and value.strip().endswith(tuple(_UNITS))):
        return value
    try:
        length = _short_duration(value)
        return now - length if isinstance(length, timedelta) else value
    except OverflowError:
        raise ValueError("that is too long ago") from None


Duration = Annotated[timedelta, Field(ge=timedelta(0)), BeforeValidator(_short_duration)]
"""Written as `90s`, `15m`, `1h` or `7d`."""
