"""How far each application's live traffic is complete, and so which windows may close."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from casemill.platform.db.store import Store
from casemill.traffic.drift.live.arrivals import Arrived, Timing, arrivals
from casemill.traffic.drift.live.downtime import Downtime, downtime
from casemill.traffic.drift.live.skew import Skew, set_right, skew_of
from casemill.traffic.drift.tables.clocks import Clocks, WrongClock, clocks_since


@dataclass(frozen=True)
class Progress:
    watermark: datetime
    """Windows that end by this time may close."""
    behind: Mapping[str, datetime] = field(default_factory=dict)
    """The applications that are still delivering older traffic, and the time until which each is complete."""
    skews: Sequence[Skew] = ()
    """Wrong clocks that are not stored yet."""
    set_right: Sequence[WrongClock] = ()
    down: Downtime = field(default_factory=Downtime)
    oldest_late: datetime | None = None
    """Of the requests that came lately and after their grace period, when the earliest counts."""


def progress(store: Store, timing: Timing, since: datetime, settled: datetime) -> Progress:
    """From what arrived between two times. `settled` is how far we have read, so our lag holds windows open."""
    down = downtime(store, timing)
    # While ingest is away, senders keep their traffic.
    settled = min(settled, down.up_until or settled)
    clocks = clocks_since(store, since)
    return progress_of(arrivals(store, timing, clocks, since, settled), timing, settled, clocks, down)


def progress_of(
    arrived: Sequence[Arrived], timing: Timing, settled: datetime, clocks: Clocks, down: Downtime
) -> Progress:
    by_app, behind, skews, reached = defaultdict(list), {}, [], []
    for each in arrived:
        by_app[each.app].append(each)
    for app, own in by_app.items():
        found = [
            skew
            for dated in ("behind", "ahead")
            if (skew := skew_of(own, dated, timing, down))
            and (skew.certain or settled - skew.last_seen <= timing.longest_pause)
        ]
        skews += found
        until = _delivered_until(own, timing, settled, down)
        if doubted := [skew.clock.since for skew in found if skew.clock.behind_seconds > 0]:
            # Its dates say nothing yet of how far it has come, and must hold up nobody.
            if _typical(own, timing).lag > timing.least_jump:
                behind[app] = doubted[0] - timing.grace
            until = settled
        elif until < settled:
            behind[app] = until - timing.grace
        reached.append(until)
    fastest = max(reached, default=settled)
    waited_for = [until for until in reached if until >= fastest - timing.patience]
    return Progress(
        watermark=min(waited_for, default=settled) - timing.grace,
        behind=behind,
        skews=skews,
        set_right=list(set_right(clocks, arrived, timing)),
        down=down,
        oldest_late=min((a.earliest for a in arrived if a.earliest < a.last - timing.grace), default=None),
    )


def _typical(own: Sequence[Arrived], timing: Timing) -> Arrived:
    """The median of an application's latest arrivals, so that a few stray dates move nothing."""
    latest = sorted((a for a in own if a.last >= own[-1].last - timing.grace), key=lambda a: a.median)
    left = sum(each.requests for each in latest) / 2
    return next(each for each in latest if (left := left - each.requests) <= 0)


def _delivered_until(own: Sequence[Arrived], timing: Timing, settled: datetime, down: Downtime) -> datetime:
    """While an application sends old traffic, this follows its dates. Otherwise it follows our clock."""
    typical, expected = _typical(own, timing), timing.grace
    if typical.lag <= timing.grace:
        return settled
    if typical.lag > timing.window + timing.grace:
        # A slow queue comes in portions, so wait for the next as long as earlier ones took.
        late = [each for each in own if each.lag > timing.window]
        pauses = (min(2 * (b.first - a.last), timing.longest_pause) for a, b in pairwise(late))
        expected = max([expected, *pauses])
    last = own[-1].last
    # If it was we who cut its delivery short, it needs time to take that up again.
    resumes = (gap.end + timing.patience for gap in down.gaps if gap.start - expected <= last < gap.back)
    return typical.median if settled <= max([last + expected, *resumes]) else settled
