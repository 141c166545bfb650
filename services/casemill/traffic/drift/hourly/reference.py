"""What is normal for each cell at each hour of the week, and how far it wanders by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from casemill.lib.stats.shares import Floats, ratio
from casemill.traffic.drift.arrays import Flags
from casemill.traffic.drift.hourly.history import Layout

MIN_WINDOWS = 6
MIN_SESSIONS = 20
"""In effect: a few long sessions count for less than their number."""

_DAY, _WEEK = 24, 168
_BLOCK = 3
_MIN_REPEATS = 12
"""How many windows must fall on an hour that was seen before, for a rhythm to be believed."""


class Pooled(NamedTuple):
    """Some windows taken together."""

    trials: Floats
    mean: Floats
    spread: Floats
    freedom: Floats
    """What `spread` would be if trials were independent, with a variance of one."""
    session_size: Floats
    sessions: Floats

    @classmethod
    def of(cls, sums: Floats) -> "Pooled":
        trials, total, spread, squared = sums.sum(axis=1)
        freedom = trials - ratio(sums[3], sums[0]).sum(axis=0)
        size = ratio(squared, trials)
        return cls(trials, ratio(total, trials), spread, freedom, size, ratio(trials, size))

    @property
    def variance(self) -> Floats:
        """Of the mean, times the trials. It includes the likeness of a session's requests."""
        return ratio(self.spread, self.freedom)


def natural_variance(layout: Layout, mean: Floats) -> Floats:
    """The scale on which wander is alike for all levels: it is relative for counts and bounded for rates."""
    return np.where(layout.is_size, 1.0, np.where(layout.is_count, mean * mean, mean * (1 - mean)))


@dataclass(frozen=True)
class Reference:
    pooled: Pooled
    windows: Floats
    enough: Flags
    rhythmic: Flags
    freedom: Floats
    """The degrees of freedom behind `wander`."""
    mean: Floats
    """This and the next two are by hour of the week and column."""
    trials: Floats
    wander: Floats
    """The variance between windows that sampling does not explain, over `natural_variance`."""
    inherited: Flags
    """The columns of new versions, whose past is their predecessor's."""
    first_day: bool
    """Whether the windows are long enough to feel a daily rhythm, and too few to have shown all of it."""


class _Model(NamedTuple):
    mean: Floats
    trials: Floats
    wander: Floats
    freedom: Floats
    error: Floats
    """The variance with which it predicts a window."""


def _wander(layout: Layout, pooled: Pooled, between: Floats, groups: Floats, freedom: Floats) -> Floats:
    """From the weighted sum of squares between groups of windows, as DerSimonian and Laird estimate it."""
    # Half of all steady cells show some excess by chance, and believing it would blunt long look-backs.
    # Rare events show more of it, and what follows the clock is likelier to mean it.
    doubt = np.where(layout.by_the_clock, 0.5, np.where(layout.is_size, 1, 1.5))
    chance = pooled.variance * np.sqrt(2 / np.maximum(freedom, 1))
    excess = ratio(between, freedom) - pooled.variance
    # In thin traffic a little false wander is as large as a move that matters, so the answers' must be plain.
    least = np.where(layout.is_size & ~layout.by_the_clock, 2, doubt)
    excess = np.where(excess > least * chance, excess - doubt * chance, 0)
    wander = ratio(excess * groups, pooled.trials * natural_variance(layout, pooled.mean))
    # A thin slice cannot show the wander that all traffic shows, but it takes part in it.
    return np.maximum(wander, wander[layout.overall])


def _slow_wander(layout: Layout, pooled: Pooled, sums: Floats) -> Floats:
    """A slow swing that hides in the noise of single windows shows in blocks of them."""
    trials, total = np.add.reduceat(sums[:2], np.arange(0, sums.shape[1], _BLOCK), axis=1)
    blocks = (trials > 0).sum(axis=0)
    between = ratio(total**2, trials).sum(axis=0) - pooled.trials * pooled.mean**2
    return _wander(layout, pooled, between, blocks, np.maximum(blocks - 1, 0))


def _model(
    layout: Layout, pooled: Pooled, by_hour: Floats, squares: Floats, period: int, least: Floats | float = 0
) -> _Model:
    """One level for each hour of a period, and the wander that is left, which is at least `least`."""
    trials, total, counts = by_hour.reshape(3, -1, period, by_hour.shape[-1]).sum(axis=1)
    mean, windows, levels = ratio(total, trials), counts.sum(axis=0), (counts > 0).sum(axis=0)
    freedom = np.maximum(windows - levels, 0)
    between = squares - (mean * total).sum(axis=0)
    wander = np.maximum(_wander(layout, pooled, between, windows, freedom), least)
    estimated = 1 + ratio(levels.astype(float), windows)
    error = ratio(pooled.variance * windows, pooled.trials) + wander * natural_variance(layout, pooled.mean)
    return _Model(mean, trials, wander * estimated, freedom, error * estimated)


def fit(layout: Layout, sums: Floats, hours: Sequence[int], width: timedelta, inherited: Flags) -> Reference:
    """Each cell takes a daily or a weekly rhythm if that predicts it clearly better than one level does."""
    pooled, by_hour = Pooled.of(sums), np.zeros((3, _WEEK, len(layout.cells)))
    for hour, trials, total in zip(hours, sums[0], sums[1], strict=True):
        by_hour[0, hour] += trials
        by_hour[1, hour] += total
        by_hour[2, hour] += trials > 0
    squares = ratio(sums[1] ** 2, sums[0]).sum(axis=0)
    flat = _model(layout, pooled, by_hour, squares, 1, _slow_wander(layout, pooled, sums))
    mean, trials, wander = (np.tile(each, (_WEEK, 1)) for each in (flat.mean, flat.trials, flat.wander))
    error, freedom, rhythmic = flat.error, flat.freedom, np.zeros(len(layout.cells), bool)
    for period in (_DAY, _WEEK):
        if len(hours) - len({hour % period for hour in hours}) < _MIN_REPEATS:
            continue
        model = _model(layout, pooled, by_hour, squares, period)
        better = (model.freedom >= _MIN_REPEATS) & (model.error < 0.8 * error)
        own_mean, own_trials = (np.tile(each[:, better], (_WEEK // period, 1)) for each in model[:2])
        seen = own_trials > 0
        mean[:, better] = np.where(seen, own_mean, mean[:, better])
        trials[:, better] = np.where(seen, own_trials, trials[:, better] / period)
        wander[:, better] = np.where(seen, model.wander[better], wander[:, better])
        error, freedom = np.where(better, model.error, error), np.where(better, model.freedom, freedom)
        rhythmic |= better
    windows = by_hour[2].sum(axis=0)
    enough = (windows >= MIN_WINDOWS) & (pooled.sessions >= MIN_SESSIONS)
    # Until a whole day has been seen, nightfall cannot be told from an outage.
    day = timedelta(days=1) / width - 1
    enough &= ~layout.is_volume | (windows >= day)
    first_day = len(hours) < day and width >= timedelta(minutes=10)
    return Reference(
        pooled, windows, enough, rhythmic, np.maximum(freedom, 1), mean, trials, wander, inherited, first_day
    )
