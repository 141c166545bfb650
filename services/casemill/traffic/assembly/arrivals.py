"""A span of arrival times, by which totals of what has come in are taken."""

from datetime import datetime
from typing import NamedTuple


class Arrivals(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None
    app: str | None = None

    def sql(self, time: str = "arrived_at", *, or_unnamed: bool = False) -> str:
        """Its parameters are the fields. `or_unnamed` keeps rows that name no application."""
        tests = (
            self.since and f"{time} >= {{since:DateTime64(6, 'UTC')}}",
            self.until and f"{time} < {{until:DateTime64(6, 'UTC')}}",
            self.app and ("app IN ({app:String}, '')" if or_unnamed else "app = {app:String}"),
        )
        return " AND ".join(str(test) for test in tests if test) or "1"
