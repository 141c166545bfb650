"""Simulated days on which a Chinese queue and the rest are worked at different speeds."""

from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from casemill.review.quality.estimate import OVERALL, estimate
from tests.support.survey import CROWDED, Survey

FAILURE = {"zh": 0.4, "en": 0.05}


class Outcome(NamedTuple):
    bias: float
    """Of the days that have an estimate."""
    estimated: float
    coverage: float
    width: float


def worked_in_queues(done, runs, chinese=0.2, *, marked=True):
    """`done` is how far each queue has come. Unless `marked`, the estimate is not told of the queues."""
    reach, results = dict(zip(FAILURE, done, strict=True)), []
    truth = 1 - chinese * FAILURE["zh"] - (1 - chinese) * FAILURE["en"]
    for run in range(runs):
        survey, draws = Survey(run), []
        survey.window(CROWDED)
        for draw in survey.draws:
            language = "zh" if survey.random.random() < chinese else "en"
            if draw.position < reach[language]:
                draws.append(
                    draw._replace(passed=survey.random.random() > FAILURE[language], by_queue=marked)
                )
            else:
                draws.append(draw._replace(passed=None, unreached=marked))
        results.append(astuple(estimate(survey.frames, draws)[OVERALL].rate))
    rate, low, high = np.array(results, dtype=float).T
    known = rate[~np.isnan(rate)]
    bias = known.mean() - truth if len(known) else np.nan
    return Outcome(bias, len(known) / runs, np.mean((low <= truth) & (truth <= high)), np.mean(high - low))
