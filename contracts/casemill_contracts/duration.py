"""A length of time, as people write one."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _short_duration(value: object) -> object:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", value.strip()) if isinstance(value, str) else None
    return timedelta(**{_UNITS[match[2] or "s"]: float(match[1])}) if match else value


def ago(value: object, now: datetime | None = None) -> object:
    """For a length with its unit, such as `24h`, the time that long ago. Anything else is left as it is."""
    if not (isinstance(value, str) and value.strip().endswith(tuple(_UNITS))):
        return value
    try:
        length = _short_duration(value)
        return (now or datetime.now(UTC)) - length if isinstance(length, timedelta) else value
    except OverflowError:
        raise ValueError("that is too long ago") from None


Duration = Annotated[timedelta, Field(ge=timedelta(0)), BeforeValidator(_short_duration)]
"""Written as `90s`, `15m`, `1h` or `7d`."""
