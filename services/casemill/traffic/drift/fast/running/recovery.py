"""Once a large move has ended: is the level back to normal, or is a subtle move left for the hourly path?"""

from datetime import datetime, timedelta

import numpy as np

from casemill.traffic.drift.hourly.comparison import (
    FIRST_DAY,
    RATE_POINTS,
    RATE_POINTS_ALONE,
    RATE_RATIO,
    SIZE_RATIO,
)
from casemill.traffic.drift.probe import Probe, mean_and_error
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.tables.fast import Episode

_LAST_TO_FAIL = timedelta(seconds=40)
"""The end is known only roughly."""
_LONGEST_PAUSE = timedelta(minutes=5)
_RECENT = timedelta(minutes=15)
"""How far a look reads back. A level still in doubt after this long is taken for normal.
The hourly path can still find it."""
_FOLLOWED = timedelta(hours=3)
"""By then the hourly path has windows enough to resolve it."""
_PLAINLY = 3.0
_SESSION_EFFECT = 2.0
"""How much more a rate varies than if requests were independent, where too few have failed to show it."""


def is_back_to_normal(episode: Episode, probe: Probe, now: datetime) -> bool:
    """If it is not, the episode learns what is left, and when to look next."""
    assert episode.fell_at
    signal, age, usual = SIGNALS[episode.cell.signal], now - episode.fell_at, episode.usual
    if not signal.sql:
        return True
    since = max(min(episode.fell_at + _LAST_TO_FAIL, now - age / 2), now - _RECENT)
    overlaps = episode.evidence.overlaps if episode.cell == episode.evidence.cell else ()
    found = probe.requests(episode.cell, (since, now), overlaps)
    (mean, error), sign = mean_and_error(found), float(np.sign(episode.shift))

    def noise(shift: float) -> float:
        """Of the mean, were it that far from the usual."""
        if signal.kind == "size" or not np.isfinite(error):
            return error
        rate = float(np.clip(usual + shift, RATE_POINTS, 1 - RATE_POINTS))
        return float(np.sqrt(_SESSION_EFFECT * rate * (1 - rate) / found.trials.sum()))

    # As on a first day, since the fast path's usual level knows no daily rhythm either.
    points = min(max(usual * (RATE_RATIO - 1), RATE_POINTS), RATE_POINTS_ALONE)
    matters = FIRST_DAY * (float(np.log(SIZE_RATIO)) if signal.kind == "size" else points)
    left = sign * (mean - usual) if len(found.trials) else 0.0
    if known := episode.left_over or episode.earlier_shift:
        if left < min(matters, abs(known) / 2) and abs(known) - left > _PLAINLY * noise(known):
            return True
        episode.left_over = known
    elif left >= matters and left > _PLAINLY * noise(0):
        episode.left_over = sign * left
    elif left < matters or age >= _RECENT:
        return True
    pause = min(max(age / 4, timedelta(minutes=1)), _LONGEST_PAUSE)
    episode.next_look = now + pause if age < _FOLLOWED else None
    return False
