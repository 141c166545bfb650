"""How each application's live traffic stands, for people: on time, silent, behind, or with a wrong clock."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from pydantic import BaseModel

from casemill.platform.db.times import EPOCH, MOMENT
from casemill.platform.stage import Context
from casemill.traffic.drift.live.arrivals import Timing
from casemill.traffic.drift.tables.clocks import DELAY, WrongClock, clocks_since
from casemill.traffic.drift.tables.profiles import last_live_window
from casemill_contracts.api.drift import LiveSource, SourceState

_WINDOWS = 24
_MISSED_REQUESTS = 20
"""An application is silent once its earlier pace would have brought this many."""


class _Seen(BaseModel):
    app: str
    requests: int
    oldest: datetime
    newest: datetime
    last_arrival: datetime
    last_delay: float


def sources(context: Context) -> list[LiveSource]:
    """Those of the last windows that had traffic, the busiest first."""
    store, timing, now = context.store, Timing.of(context.settings), context.now()
    busy = last_live_window(store)
    since = busy - _WINDOWS * timing.window if busy else EPOCH
    clocks = clocks_since(store, since)
    seen = store.select(
        _Seen,
        f"""SELECT app, count() AS requests, min({clocks.time}) AS oldest, max({clocks.time}) AS newest,
            max(arrived_at) AS last_arrival, argMax({DELAY}, arrived_at) AS last_delay
        FROM requests WHERE origin = 'live' AND NOT retracted AND arrived_at >= {{since:{MOMENT}}}
        GROUP BY app ORDER BY requests DESC, app LIMIT 200 SETTINGS final = 0""",
        since=since,
        **clocks.parameters,
    )
    wrong = {clock.app: clock for clock in reversed(clocks.wrong) if clock.until is None}
    return [_source(each, wrong.get(each.app), timing, now) for each in seen]


def quiet_since(context: Context, live: Sequence[LiveSource]) -> datetime | None:
    """The time of the last live request, if a whole window has passed without one."""
    timing, last = Timing.of(context.settings), max((each.last_request_at for each in live), default=None)
    return last if last and context.now() - last > timing.window + timing.grace else None


def _source(seen: _Seen, clock: WrongClock | None, timing: Timing, now: datetime) -> LiveSource:
    def source(state: SourceState, note: str = "") -> LiveSource:
        return LiveSource(app=seen.app, last_request_at=seen.newest, state=state, note=note)

    lag, quiet = seen.last_arrival - seen.newest, now - seen.newest
    if lag > timing.patience and now - seen.last_arrival <= timing.observation:
        return source(
            "behind",
            f"The newest requests of {seen.app} are dated {_about(lag)} before they arrived: it is "
            "catching up, or its clock is wrong. They are checked as they arrive.",
        )
    if quiet > timing.window + timing.grace:
        pace = seen.requests / max(seen.newest - seen.oldest, timing.window).total_seconds()
        state: SourceState = "silent" if pace * quiet.total_seconds() >= _MISSED_REQUESTS else "idle"
        return source(state, f"No traffic from {seen.app} since {seen.newest:%F %R} UTC.")
    if clock and clock.stopped:
        return source(
            "wrong_clock",
            f"A clock of {seen.app} has stopped. Its requests are counted at their arrival time.",
        )
    if clock or -seen.last_delay > timing.longest_lead.total_seconds():
        off = clock.behind_seconds if clock else seen.last_delay
        return source(
            "wrong_clock",
            f"A clock of {seen.app} is {_about(timedelta(seconds=abs(off)))} {'behind' if off > 0 else 'ahead'}. "
            "Drift and sampling correct for that; lists show the requests' own timestamps.",
        )
    return source("on_time")


def _about(span: timedelta) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
    seconds = span.total_seconds()
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), units[-1])
    return f"about {seconds / size:,.0f} {name}s"
