"""Times: the clock, windows, and a time as a query's parameter."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOMENT = "DateTime64(6, 'UTC')"
"""The type of a query's parameter that is a time."""


def utc_now() -> datetime:
    return datetime.now(UTC)


def window_start(moment: datetime, width: timedelta) -> datetime:
    return moment - (moment - EPOCH) % width
