"""Prediction-powered inference: a rate from a few labels, sharpened by a judge's scores of many more.

The labelled requests are a random part of the judged ones. If the judge liked them more than it
liked the rest, the labels are probably too kind, and the estimate is moved back. That correction is
zero on average whatever the judge's errors are, so a biased judge costs precision and never truth.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casemill.lib.stats.stratified import Effective, effective

FEWEST_LABELS = 20
_IMAGINED_ERRORS = 1.5


class Scored(NamedTuple):
    """A label, and what the judge said of the same request."""

    weight: float
    hit: bool
    lean: float = 0.0
    """The judge's score, less its mean over all that it judged. Zero without a verdict."""
    fraction: float = 1.0
    """The labelled share of the judged requests in its stratum."""


def powered_rate(labels: Sequence[Scored]) -> Effective:
    """PPI++ for a two-phase sample, with the count of labels that it is worth."""
    hits = sum(label.hit for label in labels)
    if sum(label.lean != 0 for label in labels) < FEWEST_LABELS or hits in (0, len(labels)):
        return effective([label[:2] for label in labels])
    weight, hit, lean, fraction = np.array(labels, dtype=float).T
    weight /= weight.sum()
    trust = _trust(weight * weight * (1 - fraction), hit, lean)
    rate = float(weight @ (hit - trust * lean))
    plain = float(weight @ hit)
    # What the judged requests themselves leave open, and what the judge's errors on the labelled ones do.
    spread = fraction * (hit - plain) ** 2 + (1 - fraction) * (hit - trust * lean - rate) ** 2
    # A judge that happened to make no error on a few labels is not yet a perfect one.
    unseen = _IMAGINED_ERRORS * float(np.mean(weight**2 * (1 - fraction) * trust))
    variance = float(weight**2 @ spread) + unseen
    alone = float(weight**2 @ (hit - plain) ** 2)
    count = min(1 / float(weight @ weight), plain * (1 - plain) / alone) * alone / variance
    return Effective(min(max(rate, 0.0), 1.0), count)


def _trust(stake: np.ndarray, hit: np.ndarray, lean: np.ndarray) -> np.ndarray:
    """The slope of label on score, from 0 to 1. Each label's is fitted on the others, which leaves no bias."""

    def others(values: np.ndarray) -> np.ndarray:
        return np.asarray(stake @ values - stake * values)

    total = np.maximum(others(np.ones_like(hit)), 1e-300)
    covariance = others(hit * lean) - others(hit) * others(lean) / total
    # One more label's worth of spread pulls the slope towards zero while the scores hardly vary.
    variance = others(lean**2) - others(lean) ** 2 / total + total / len(hit) / 4
    return np.asarray(np.clip(covariance / variance, 0, 1))
