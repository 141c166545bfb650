"""The watermark, for services that keep windows of their own."""

from datetime import datetime

from casemill.platform.stage import Context
from casemill.traffic.drift.live.arrivals import Timing
from casemill.traffic.drift.live.progress import progress


def watermark(context: Context, settled_until: datetime) -> datetime | None:
    """The time before which live traffic is complete. None for the few minutes that a clock is in doubt."""
    timing = Timing.of(context.settings)
    # It is asked at every tick, so it reads no more than it takes to see a doubt through.
    found = progress(context.store, timing, settled_until - 5 * timing.observation, settled_until)
    doubts = (skew.clock for skew in found.skews if skew.clock.app in found.behind)
    if any(settled_until < clock.since + 2 * timing.observation for clock in doubts):
        return None
    return found.watermark
