"""When we could not take traffic, so that requests are missing through no fault of their senders."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.traffic.drift.live.arrivals import Timing
from casemill.traffic.ingest.public import uptimes

_RETRY = timedelta(seconds=45)
"""Exporters retry about every half minute."""


class Gap(NamedTuple):
    start: datetime
    back: datetime
    end: datetime
    """By when senders have had time to notice that we are back."""


@dataclass(frozen=True)
class Downtime:
    gaps: tuple[Gap, ...] = ()
    up_until: datetime | None = None
    """Ingest's last sign of life."""

    def share_of(self, start: datetime, width: timedelta) -> float:
        overlaps = (min(gap.end, start + width) - max(gap.start, start) for gap in self.gaps)
        return sum(max(overlap / width, 0) for overlap in overlaps)


def downtime(store: Store, timing: Timing) -> Downtime:
    if not (stretches := uptimes(store)):
        return Downtime()
    # Before the first stretch, traffic itself is the sign of life. Without any, the past is a backfill.
    last_arrival = store.scalar(
        f"""SELECT maxOrNull(arrived_at) FROM requests WHERE origin = 'live' AND arrived_at < {{first:{MOMENT}}}
        AND arrived_at > {{first:{MOMENT}}} - INTERVAL 7 DAY AND arrived_at > {{last:{MOMENT}}} - INTERVAL 14 DAY
        SETTINGS final = 0""",
        first=stretches[0].since,
        last=stretches[-1].until,
    )
    up_until = datetime.fromisoformat(last_arrival) if last_arrival else stretches[0].since
    gaps: list[Gap] = []
    for stretch in stretches:
        if stretch.since > up_until:
            noticed = stretch.since + max(min(2 * (stretch.since - up_until), timing.patience), _RETRY)
            start = gaps.pop().start if gaps and gaps[-1].end >= up_until else up_until
            gaps.append(Gap(start, stretch.since, noticed))
        up_until = max(up_until, stretch.until)
    return Downtime(tuple(gaps), up_until)
