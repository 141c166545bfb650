"""When a window of live traffic may close."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOMENT = "DateTime64(6, 'UTC')"
"""The type of a query's parameter that is a time."""


def window_start(moment: datetime, width: timedelta) -> datetime:
    return moment - (moment - EPOCH) % width
