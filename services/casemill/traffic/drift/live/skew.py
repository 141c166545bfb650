"""Tells a wrong clock from a queue or a backfill: only a clock stays the same distance from ours."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise, takewhile
from typing import NamedTuple

from casemill.traffic.drift.live.arrivals import Arrived, Timing
from casemill.traffic.drift.live.downtime import Downtime
from casemill.traffic.drift.tables.clocks import Clocks, WrongClock

_MIN_REQUESTS = 5
_TOLERANCE = 0.05
"""A queue gains more than this on the clock."""
_NO_DATE = timedelta(days=30).total_seconds()
"""A time that stands still this far back was never meant as one."""
_QUEUE_WINDOWS = 24
"""For this long after our downtime, traffic from within it is a queue, however slowly it comes."""


class Skew(NamedTuple):
    clock: WrongClock
    certain: bool
    """If not, it has not been watched for long enough."""
    last_seen: datetime


def skew_of(own: Sequence[Arrived], dated: str, timing: Timing, down: Downtime) -> Skew | None:
    """Of one application's arrivals, among those that are dated behind, or ahead."""
    if not (off := [each for each in own if each.dated == dated]):
        return None
    last, reach = off[-1], timing.longest_lag.total_seconds()

    def alike(each: Arrived) -> bool:
        same_delay = abs(each.least_delay - last.least_delay) <= reach
        same_date = last.least_delay > _NO_DATE and abs(each.median - last.median) <= timing.longest_lag
        return (same_delay or same_date) and each.most_delay <= each.least_delay + reach

    if not (run := list(takewhile(alike, reversed(off)))[::-1]):
        return None
    first, delay, ahead = run[0], min(each.least_delay for each in run), last.dated == "ahead"
    # A short delay is as likely a sender's habit, or the end of its queue.
    short = delay < reach + timing.window.total_seconds() / 4
    if not ahead and (
        _is_our_queue(last, delay, timing, down) or (short and not _like_a_clock(own, run, timing))
    ):
        return None
    watched = (last.last - first.first).total_seconds()
    growth = last.least_delay - first.least_delay
    steady = abs(growth) <= _TOLERANCE * watched + max(timing.grace.total_seconds() / 8, 1)
    stopped = not steady and growth > 0 and delay > _NO_DATE
    bound = _NO_DATE if stopped else delay / 2 if ahead else max(delay / 2, delay - reach / 2)
    clock = WrongClock(
        app=last.app,
        since=first.first,
        behind_seconds=round(delay),
        bound_seconds=round(bound),
        stopped=stopped,
    )
    if watched >= timing.observation.total_seconds():
        enough = sum(each.requests for each in run) >= _MIN_REQUESTS
        return Skew(clock, True, last.last) if enough and (steady or stopped) else None
    # The tail of a backfill raises no doubt, and neither does a date ahead, which counts on arrival anyway.
    tail = len(run) < len(off) and off[-len(run) - 1].most_delay > last.least_delay
    return None if tail or ahead else Skew(clock, False, last.last)


def _like_a_clock(own: Sequence[Arrived], run: Sequence[Arrived], timing: Timing) -> bool:
    """All dates are off by the same amount: from the first, or by going back over what had been delivered."""
    delay = min(each.least_delay for each in run)
    if max(each.most_delay for each in run) - delay > 2 * max(timing.grace.total_seconds(), 1):
        return False
    if len(run) == len(own):
        pauses = [(b.first - a.last).total_seconds() for a, b in pairwise(run)]
        return run[-1].last - run[0].first >= timing.observation and max(pauses, default=0) < delay / 2
    earlier = (each.median for each in own if each.dated == "near" and each.last <= run[0].first)
    return any(median > run[0].median + timing.least_jump / 2 for median in earlier)


def _is_our_queue(last: Arrived, delay: float, timing: Timing, down: Downtime) -> bool:
    return any(
        last.last < end + _QUEUE_WINDOWS * timing.window
        and delay <= (end - start + timing.longest_lag).total_seconds()
        and last.median >= start - timing.window
        for start, _, end in down.gaps
    )


def set_right(clocks: Clocks, arrived: Sequence[Arrived], timing: Timing) -> Iterator[WrongClock]:
    """The clocks that have dated none of their application's requests for some time."""
    for index, clock in enumerate(clocks.wrong):
        own = [each for each in arrived if each.app == clock.app]
        used = max((each.last for each in own if each.clock == index), default=clock.since)
        later = [each for each in own if each.first > used]
        if clock.until is None and later and later[-1].last - later[0].first >= timing.observation:
            yield clock.model_copy(update={"until": later[-1].last})
