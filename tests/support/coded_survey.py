"""Simulated failures with codes, put through the product's own allocation, shares and trends."""

from collections import Counter

import numpy as np

from casemill.review.quality.shares import CodeShares
from casemill.review.quality.trends import trends
from tests.support import survey

CODES = [f"code_{rank}" for rank in range(1, 21)]
_ZIPF = 1 / np.arange(1, len(CODES) + 1)


def coded(seed, days, *, boost=1.0, done=1.0):
    """Each code's true share and its estimate, and its failed labels.

    Failures that users rate badly favour other codes than the rest do, so plain counting would be biased.
    `boost` multiplies the failures that have the first code.
    """
    kinds, mixes = [], {}
    for kind in survey.SPARSE:
        mix = (np.roll(_ZIPF, 4) if kind.signal == "low_rating" else _ZIPF) / _ZIPF.sum()
        mix[0] *= boost
        kinds.append(kind._replace(failure=kind.failure * mix.sum(), model=kind.signal))
        mixes[kind.signal] = mix / mix.sum()
    traffic = survey.Survey(seed)
    for _ in range(days):
        traffic.window(kinds, done=done)
    draws = [draw._replace(sample_id=f"{traffic.random.integers(2**62):016x}") for draw in traffic.draws]
    codes = {
        draw.sample_id: [traffic.random.choice(CODES, p=mixes[draw.slices[0][1]])]
        for draw in draws
        if draw.passed is False
    }
    failing = sum(
        mix * (traffic.requests["model", signal] - traffic.passes["model", signal])
        for signal, mix in mixes.items()
    )
    shares = CodeShares(traffic.frames, draws, codes)
    truth = dict(zip(CODES, failing / traffic.requests["", ""], strict=True))
    return truth, {code: shares.of(code) for code in CODES}, Counter(code for (code,) in codes.values())


def coverage(runs, days, **options):
    """Of each code: how often its interval held the truth, and its bias."""
    held, errors = [], []
    for run in range(runs):
        truth, found, _ = coded(run, days, **options)
        held.append([found[code].low <= truth[code] <= found[code].high for code in CODES])
        errors.append([found[code].value - truth[code] for code in CODES])
    return np.mean(held, axis=0), np.mean(errors, axis=0)


def directions(runs, days, boost=1.0):
    """For each pair of periods, the codes that were said to rise or fall."""
    for run in range(runs):
        (_, before, earlier), (_, after, later) = coded(2 * run, days), coded(2 * run + 1, days, boost=boost)
        found = trends(before, after, earlier + later)
        yield {code: trend.direction for code, trend in found.items() if trend.direction != "unclear"}
