"""Tells a move that lasts from bursts of under a minute, which two windows in a row can each hold."""

from datetime import timedelta

import numpy as np

from casemill.lib.stats.shares import Floats
from casemill.traffic.drift.arrays import Flags
from casemill.traffic.drift.probe import CellRequests

BLIP = timedelta(minutes=1)
_STANDS_OUT = 4.5
"""In standard errors. An hour has many minutes in which chance can look like a burst."""
_AROUND = 2
"""For this many times its length on either side, a blip has calm."""
_MOST_AROUND = 0.25
_MOST_PER_HOUR = 4
"""More than these are a service that flaps, which is an incident."""


def outside_blips(found: CellRequests, expected: float, sign: float, is_size: bool, blip: timedelta) -> Flags:
    """Which of a cell's rows lie outside short bursts in the direction of `sign`."""
    kept, seconds = np.ones(len(found.second), bool), found.second.astype(int)
    if not len(seconds):
        return kept
    length = int(blip.total_seconds()) + 1
    for _ in range(_MOST_PER_HOUR * (1 + int(seconds.max()) // 3600)):
        trials, total = (np.bincount(seconds, each * kept, length) for each in (found.trials, found.total))
        excess = sign * (total - expected * trials)
        first = int(np.argmax(np.convolve(excess, np.ones(length), "valid")))
        inside = kept & (seconds >= first) & (seconds < first + length)
        near = kept & ~inside & (abs(seconds - first - length / 2) < (_AROUND + 0.5) * length)
        # Against the rest where that has moved too, or a lasting move would be taken away piece by piece.
        rest = kept & ~inside
        level = found.total[rest].sum() / found.trials[rest].sum() if rest.any() else expected
        far = rest & ~near
        level = level if far.sum() > near.sum() and sign * (level - expected) > 0 else expected
        above = sign * (found.total - level * found.trials)
        noise = np.sqrt(_variance(found, level, rest, is_size) * found.trials[inside].sum())
        burst = above[inside].sum()
        if burst <= _STANDS_OUT * noise + (not is_size) * 2:
            break
        calm = np.sqrt(_variance(found, level, rest, is_size) * found.trials[near].sum())
        if above[near].sum() > max(_MOST_AROUND * burst, 3 * calm):
            break
        kept &= ~inside
    return kept


def _variance(found: CellRequests, level: float, among: Flags, is_size: bool) -> float:
    """Of one trial."""
    if not is_size:
        return max(level * (1 - level), 0.0)
    apart: Floats = (found.total - level * found.trials)[among]
    return float((apart**2).sum() / max(found.trials[among].sum(), 1))
