"""The mean of skewed, positive values, such as the time that a task takes."""

from collections.abc import Sequence

import numpy as np

from casemill_contracts.estimate import Estimate

FEWEST = 10
_RESAMPLES = 999


def skewed_mean(values: Sequence[float]) -> Estimate | None:
    """With a 95% bootstrap-t interval, which leans the way that the values do. None for too few."""
    if len(values) < FEWEST:
        return None
    seen = np.sort(values)
    mean, spread = float(seen.mean()), float(seen.std())
    again = np.random.default_rng(0).choice(seen, (_RESAMPLES, len(seen)))
    # A resample of equal values has no spread, and would stretch the interval without end.
    pivots = (again.mean(axis=1) - mean) / np.maximum(again.std(axis=1), spread / 10 or 1)
    high, low = mean - np.quantile(pivots, (0.025, 0.975)) * spread
    return Estimate(mean, max(float(low), 0.0), float(high))
