"""Compares some windows, taken together, with their reference: every cell at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy

from casemill.lib.stats.shares import Floats, rate_score, ratio
from casemill.traffic.drift.arrays import Flags
from casemill.traffic.drift.hourly.history import Layout
from casemill.traffic.drift.hourly.reference import Pooled, Reference, natural_variance
from casemill.traffic.drift.signals import EXPOSURE

# How large a move must be to matter, however certain it is.
SIZE_RATIO = 1.15
RATE_POINTS, TOPIC_POINTS, RATE_RATIO, RATE_POINTS_ALONE = 0.01, 0.02, 1.5, 0.10
COUNT_RATIO = 2.0
PRICE_RATIO = 1000.0
"""How much dearer a request that has just got a price may be than those that had one."""
FIRST_DAY, FIRST_DAY_BY_THE_CLOCK = 1.5, 3.0
"""How much larger it must be while a daily rhythm cannot be known."""

_SESSIONS_FOR_A_SIZE, _SESSIONS_FOR_A_RATE = 10, 4
_CERTAIN = 40.0


def _design_effect(pooled: Pooled, guess: Floats) -> Floats:
    """How many hits are worth one independent hit. With few hits it stays near the guess."""
    binomial = pooled.freedom * pooled.mean * (1 - pooled.mean)
    return np.maximum(ratio(pooled.spread + guess, np.maximum(binomial, 0) + 1), 1)


class WindowComparison:
    def __init__(self, layout: Layout, reference: Reference, sums: Floats, hours: Sequence[int]) -> None:
        self.layout, self.reference, self.sums = layout, reference, sums
        self.now = now = Pooled.of(sums)
        usual = reference.pooled
        weights = ratio(sums[0], now.trials)
        expected = np.where(layout.is_never, 0.0, reference.mean[hours])
        self.expected: Floats = (weights * expected).sum(axis=0)
        self.excess_by_window = sums[1] - sums[0] * expected
        self.shift = now.mean - self.expected
        self.usual_trials = np.where(
            reference.rhythmic, reference.trials[sorted(set(hours))].sum(axis=0), usual.trials
        )
        # Wander lasts for hours, so pooling windows does not average it away.
        self.wander = (weights * reference.wander[hours]).sum(axis=0) * natural_variance(
            layout, self.expected
        )
        sessions = np.where(layout.is_size, _SESSIONS_FOR_A_SIZE, _SESSIONS_FOR_A_RATE)
        known = reference.enough & (reference.windows >= min(len(hours), 8)) & (now.sessions >= sessions)
        self.enough: Flags = layout.watched & (known | layout.is_never)

        self.usual_effect = usual_effect = _design_effect(usual, usual.session_size)
        well_known = usual.mean * usual.trials >= 10 * usual_effect
        self.design_effect = np.maximum(_design_effect(now, usual_effect), usual_effect * well_known)
        longer_sessions = np.maximum(ratio(now.session_size, usual.session_size), 1)
        self._size_variance = np.maximum(now.variance, usual.variance * longer_sessions)
        self.score = self._score(self.wander)

    def variance_at(self, mean: Floats) -> Floats:
        """Of these windows' mean from sampling alone, were it truly `mean`."""
        rate = np.clip(mean, 0, 1)
        unit = np.where(self.layout.is_size, self._size_variance, self.design_effect * rate * (1 - rate))
        return ratio(unit, self.now.trials)

    @cached_property
    def reference_variance(self) -> Floats:
        return ratio(self.reference.pooled.variance, self.usual_trials)

    @cached_property
    def sampling_variance(self) -> Floats:
        return self.variance_at(self.expected) + self.reference_variance

    @cached_property
    def plain_score(self) -> Floats:
        """Without wander, which slices share: the fair way to ask where a move lies."""
        return self._score(np.zeros_like(self.wander))

    def _score(self, wander: Floats) -> Floats:
        rate, usual = np.clip(self.now.mean, 0, 1), np.clip(self.expected, 0, 1)
        # Wander makes the reference worth fewer trials.
        uncertainty = ratio(self.usual_effect, self.usual_trials) + ratio(wander, usual * (1 - usual))
        rates = rate_score(
            rate, self.now.trials / self.design_effect, usual, ratio(np.array(1.0), uncertainty)
        )
        sizes = self.shift / np.sqrt(self.sampling_variance + wander + 1e-8)
        score = np.where(
            self.layout.is_size, sizes, np.where(self.layout.is_never, _CERTAIN * (rate > 0), rates)
        )
        return np.where(self.enough, score, 0.0)

    @cached_property
    def tolerated(self) -> tuple[Floats, Floats]:
        """How far each cell may fall, and rise, before it matters."""
        layout, usual = self.layout, np.clip(self.expected, 0, 1)
        points = np.where(layout.is_topic, TOPIC_POINTS, RATE_POINTS)

        def rise(rate: Floats) -> Floats:
            relative = np.minimum(rate * (RATE_RATIO - 1), (1 - rate) * (1 - 1 / RATE_RATIO))
            return np.clip(relative, points, RATE_POINTS_ALONE)

        counts, size = layout.is_count | layout.is_never, np.log(SIZE_RATIO)
        most = np.maximum(usual * (COUNT_RATIO - 1), 0.5 / EXPOSURE)
        early = np.where(layout.by_the_clock, FIRST_DAY_BY_THE_CLOCK, FIRST_DAY)
        factor = early if self.reference.first_day else 1
        return (
            factor
            * np.where(
                layout.is_size, size, np.where(counts, usual * (1 - 1 / COUNT_RATIO), rise(1 - usual))
            ),
            factor * np.where(layout.is_size, size, np.where(counts, most, rise(usual))),
        )

    @property
    def _repricing(self) -> Floats:
        """How far a cost can move only because more or fewer of the requests have one."""
        columns = self.layout.answered[costs := self.layout.answered >= 0]
        # Window by window, since a step in the last one hides in the noise of many.
        trials, total = self.sums[:2, :, columns]
        levels = np.vstack(
            [ratio(total, trials), self.expected[columns], self.reference.pooled.mean[columns]]
        )
        changed = np.maximum(levels.max(axis=0) / np.where(levels > 0, levels, np.inf).min(axis=0) - 1, 0)
        allowed = np.zeros(len(costs))
        allowed[costs] = changed * np.log(PRICE_RATIO)
        return allowed

    @cached_property
    def matters(self) -> Flags:
        fall, rise = self.tolerated
        direction = self.layout.direction
        rose: Flags = (self.shift >= rise + self._repricing) & (direction >= 0)
        fell: Flags = (self.shift < -fall) & (direction <= 0)
        return self.enough & (rose | fell)

    def moved(self, alpha: float | Floats) -> Flags:
        """The cells whose move matters, and would arise by chance less often than `alpha`."""
        moved: Flags = self.matters & (np.abs(self.score) > 2)
        # Wander is estimated from few windows; the more of the variance it is, the heavier the tails.
        sampling = np.maximum(self.sampling_variance, self.variance_at(self.now.mean))
        share = ratio(self.wander, self.wander + sampling)[moved]
        freedom = self.reference.freedom[moved] / np.maximum(share, 0.01) ** 2
        chance = 2 * scipy.special.stdtr(freedom, -np.abs(self.score[moved]))
        moved[moved] = chance < np.broadcast_to(alpha, moved.shape)[moved]
        return moved

    @cached_property
    def band(self) -> tuple[Floats, Floats]:
        """Where a cell may lie without being both unusual and far."""
        fall, rise = self.tolerated
        noise = 3 * np.sqrt(self.sampling_variance + self.wander)
        return self.expected - np.maximum(noise, fall), self.expected + np.maximum(noise, rise)

    def onset(self, column: int) -> int:
        """How many of the last windows most likely hold a cell's move."""
        excess = np.cumsum(self.excess_by_window[::-1, column])
        trials = np.cumsum(self.sums[0, ::-1, column])
        return int(np.argmax(np.sign(self.shift[column]) * ratio(excess, np.sqrt(trials)))) + 1
