"""What each application has delivered lately, and how long after its dates."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.platform.settings.settings import Settings
from casemill.traffic.drift.tables.clocks import DELAY, Clocks


@dataclass(frozen=True)
class Timing:
    """Every span of time that decides about a sender follows from these two settings."""

    window: timedelta
    grace: timedelta

    @classmethod
    def of(cls, settings: Settings) -> "Timing":
        return cls(settings.drift.window, settings.grace)

    @property
    def longest_lag(self) -> timedelta:
        """A steady delay beyond this is a wrong clock. Below it, the sender may just send in batches."""
        return 1.5 * self.window + self.grace

    @property
    def least_jump(self) -> timedelta:
        """From this size on, a shorter delay can be a wrong clock too, if it is the same for all requests."""
        return min(max(10 * self.grace, timedelta(minutes=10)), self.longest_lag)

    @property
    def longest_lead(self) -> timedelta:
        return max(self.grace, timedelta(minutes=1))

    @property
    def observation(self) -> timedelta:
        """How long it takes to tell a wrong clock from a queue."""
        return max(2 * self.grace, timedelta(seconds=10))

    @property
    def patience(self) -> timedelta:
        """How far an application may be behind the others for windows to wait for it."""
        return 5 * self.grace

    @property
    def memory(self) -> timedelta:
        """How far back arrivals are read."""
        return max(2 * self.window, 10 * self.grace, timedelta(minutes=2))

    @property
    def longest_pause(self) -> timedelta:
        """After this, a sender that was behind has nothing more. It is still within `memory`."""
        return 0.75 * self.memory


class Arrived(BaseModel):
    """An application's requests that arrived at about one time, and whose dates are of one kind."""

    app: str
    clock: int
    """The index of the known wrong clock that dated them, or -1."""
    dated: Literal["near", "behind", "ahead"]
    """If no known clock explains them, whether they are beyond the least jump or the longest lead."""
    requests: int
    first: datetime
    last: datetime
    """These two are times of arrival."""
    least_delay: float
    most_delay: float
    """In seconds, by the sender's own dates, and without the latest twentieth."""
    earliest: datetime
    median: datetime
    """These two are times at which the requests count."""

    @property
    def lag(self) -> timedelta:
        return self.last - self.median


def arrivals(store: Store, timing: Timing, clocks: Clocks, since: datetime, until: datetime) -> list[Arrived]:
    """In order of arrival."""
    return store.select(
        Arrived,
        f"""WITH {DELAY} AS delay, {clocks.time} AS time
        SELECT app, toInt32({clocks.which}) AS clock, count() AS requests,
            multiIf(clock >= 0, 'near', delay > {{lag:Float64}}, 'behind',
                -delay > {{lead:Float64}}, 'ahead', 'near') AS dated,
            min(arrived_at) AS first, max(arrived_at) AS last,
            min(delay) AS least_delay, quantile(0.95)(delay) AS most_delay,
            min(time) AS earliest, quantileExactLow(0.5)(time) AS median
        FROM requests
        WHERE origin = 'live' AND NOT retracted
            AND arrived_at > {{since:{MOMENT}}} AND arrived_at <= {{until:{MOMENT}}}
        GROUP BY app, clock, dated, intDiv(toUnixTimestamp64Milli(arrived_at), {{step:Int64}})
        ORDER BY last, first SETTINGS final = 0""",
        since=since,
        until=until,
        lag=timing.least_jump.total_seconds(),
        lead=timing.longest_lead.total_seconds(),
        step=max(timing.grace / 2, timing.memory / 120) // timedelta(milliseconds=1),
        **clocks.parameters,
    )
