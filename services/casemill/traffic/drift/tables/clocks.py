"""Senders' wrong clocks, and the time at which a live request counts once they are allowed for."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill.platform.db.times import EPOCH, MOMENT
from casemill_contracts.columns import Dimension

MAX_CLOCKS = 100
_PAST_ARRIVAL = 20 * 365 * 86_400
DELAY = "dateDiff('millisecond', started_at, arrived_at) / 1000"
"""SQL for how many seconds before its arrival a request is dated."""


class WrongClock(Row):
    """Some or all of an application's requests are dated a steady time before or after they arrive."""

    table = Table("drift_clocks", owner="drift", order_by="app, since", retention=(), erase_by=())
    app: Dimension
    since: datetime
    """It applies to the requests that arrived from this time on."""
    until: datetime | None = None
    """When it was found to be right again."""
    behind_seconds: int
    """Negative if it is ahead."""
    bound_seconds: int
    """It applies to the requests that are off by at least this much, since other hosts may be right."""
    stopped: bool = False
    """Its dates do not move on, so its requests count when they arrive."""


@dataclass(frozen=True)
class Clocks:
    """SQL over `requests` that allows for some wrong clocks. Give `parameters` to the query."""

    wrong: tuple[WrongClock, ...] = ()
    name: str = "clocks"
    """Of its parameter."""

    @property
    def parameters(self) -> dict[str, Any]:
        listed = [
            (c.app, _micros(c.since), _micros(c.until), c.bound_seconds, _shift(c), n)
            for n, c in sorted(enumerate(self.wrong, 1), key=lambda each: -abs(each[1].bound_seconds))
        ]
        return {self.name: listed}

    @property
    def _dated_by(self) -> str:
        """The tuple of the clock that dated a request: of those that fit, the furthest off."""
        arrived = "toUnixTimestamp64Micro(arrived_at)"
        return f"""arrayFirst(c -> c.1 = app AND {arrived} >= c.2 AND {arrived} < c.3
            AND sign(c.4) * ({DELAY} - c.4) >= 0,
            {{{self.name}:Array(Tuple(String, Int64, Int64, Int64, Int64, Int64))}})"""

    @property
    def which(self) -> str:
        """The index of the clock that dated a request, or -1 if it is right."""
        return f"({self._dated_by}.6 - 1)" if self.wrong else "-1"

    @property
    def time(self) -> str:
        """When a request started, by our clock. That is never after its arrival."""
        shifted = f"addSeconds(started_at, {self._dated_by}.5)" if self.wrong else "started_at"
        return f"least({shifted}, arrived_at)"

    def between(self, start: str, end: str) -> str:
        """Whether `time` is in a range. The bounds on the columns themselves spare reading the others."""
        shifts = [0, *map(_shift, self.wrong)]
        dated_ahead = f"""SELECT max(started_at) FROM requests
            WHERE arrived_at >= {start} AND arrived_at < {end} SETTINGS final = 0"""
        # ClickHouse 25.8 wraps a bound outside these years round, and then finds no rows.
        earliest = (
            f"greatest(subtractSeconds({start}, {max(shifts):d}), toDateTime64('1970-01-01', 6, 'UTC'))"
        )
        latest = f"""least(greatest(addSeconds({end}, {-min(shifts):d}), ({dated_ahead})),
            toDateTime64('2106-01-01', 6, 'UTC'))"""
        return f"""{self.time} >= {start} AND {self.time} < {end}
            AND arrived_at >= {start} AND started_at >= {earliest} AND started_at <= {latest}"""


def _micros(moment: datetime | None) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) if moment else 2**62


def _shift(clock: WrongClock) -> int:
    return clock.behind_seconds + clock.stopped * _PAST_ARRIVAL


def clocks_since(store: Store, moment: datetime) -> Clocks:
    """Those that can have dated a request which counts at that time or later."""
    condition = f"until IS NULL OR until > {{moment:{MOMENT}}} ORDER BY since DESC, app LIMIT {MAX_CLOCKS}"
    return Clocks(tuple(store.where(WrongClock, condition, moment=moment)))
