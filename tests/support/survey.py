"""Simulated traffic and labels, put through the product's own allocation and estimate."""

from collections import Counter
from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from casemill.review.labeling.random_order import Drawn
from casemill.review.quality.estimate import estimate
from casemill.review.sampling.allocation import allocate
from casemill.review.sampling.members import Cell
from casemill.review.sampling.slices import Size
from casemill.review.sampling.tables.frames import FrameRow


class Kind(NamedTuple):
    signal: str
    share: float
    failure: float
    model: str = "a"


def with_control(failure, *signals):
    """The given kinds of request, and as many without a signal as make up the overall failure rate."""
    share = 1 - sum(kind.share for kind in signals)
    return [*signals, Kind("control", share, (failure - sum(k.share * k.failure for k in signals)) / share)]


def two_models(kinds, share=0.3, worse=1.5):
    """Model b serves a share of each kind and fails more often, at the same overall rate."""
    split = []
    for kind in kinds:
        failure = min(kind.failure * worse, 0.99)
        rest = (kind.failure - share * failure) / (1 - share)
        split += [
            Kind(kind.signal, kind.share * share, failure, "b"),
            Kind(kind.signal, kind.share * (1 - share), rest),
        ]
    return split


# 10% of requests fail, 5% are rated, and 30% of the ratings are bad.
THUMBS = (Kind("low_rating", 0.015, 0.8), Kind("good_feedback", 0.035, 0.03))
SPARSE = with_control(0.1, *THUMBS)
WEAK = ("error", "retry", "edit", "handoff", "tool_failure", "safety_block", "slow", "rare_language")
CROWDED = two_models(with_control(0.1, *THUMBS, *(Kind(signal, 0.005, 0.3) for signal in WEAK)))
# Four signals that flag 60% of the failures, at 75% precision.
FLAGGED = with_control(0.1, *(Kind(signal, 0.02, 0.75) for signal in WEAK[:4]))


class Survey:
    """Windows of one installation, each allocated by the labels of those before it."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.history = {}
        self.forget_frames()

    def forget_frames(self):
        self.frames, self.draws, self.sizes, self.requests, self.passes = [], [], [], Counter(), Counter()

    def window(self, kinds, requests=20_000, budget=200, done=1.0):
        """Seal a frame, and label the share `done` of it in the queue's order."""
        counts = self.random.multinomial(requests, [kind.share for kind in kinds])
        failed = self.random.binomial(counts, [kind.failure for kind in kinds])
        cells = [Cell(kind.signal, kind.model, int(n)) for kind, n in zip(kinds, counts, strict=True) if n]
        strata = allocate(cells, budget, 10, self.history)
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=len(self.frames))
        frame = FrameRow.model_construct(frame_id=str(len(self.frames)), window_start=start, strata=strata)
        self.frames.append(frame)
        members = {stratum: [] for stratum in strata}
        for kind, count, fails in zip(kinds, counts, failed, strict=True):
            if count:
                fitting = [s for s in strata if kind.signal in s.signals and s.model in (kind.model, "")]
                stratum = max(fitting, key=lambda each: each.model)
                members[stratum] += [(kind, True, count - fails), (kind, False, fails)]
                self.sizes.append(Size(("model", kind.model), frame.frame_id, stratum.name, int(count)))
                for slice_ in (("", ""), ("model", kind.model)):
                    self.requests[slice_] += count
                    self.passes[slice_] += count - fails
        for stratum, groups in members.items():
            self._label(frame, stratum, groups, done)

    def _label(self, frame, stratum, groups, done):
        taken = self.random.multivariate_hypergeometric([count for *_, count in groups], stratum.drawn)
        for rank, index in enumerate(self.random.permutation(np.repeat(np.arange(len(groups)), taken))):
            (kind, passed, _), position = groups[index], rank / stratum.drawn
            if position < done:
                failed, labelled = self.history.get(kind.signal, (0, 0))
                self.history[kind.signal] = (failed + (not passed), labelled + 1)
            verdict = passed if position < done else None
            self.draws.append(
                Drawn(frame.frame_id, stratum.name, position, verdict, "simulated", [("model", kind.model)])
            )

    def results(self, *slices):
        """The true pass rate and the estimate of each slice."""
        found = estimate(self.frames, self.draws, self.sizes)
        return [(self.passes[slice_] / self.requests[slice_], found[slice_]) for slice_ in slices]


class Score(NamedTuple):
    bias: float
    coverage: float
    width: float
    labels: float


def score(results):
    truth = np.array([true for true, _ in results])
    rate, low, high = np.array([astuple(found.rate) for _, found in results], dtype=float).T
    labels = np.mean([found.sources.total() for _, found in results])
    return Score(
        np.mean(rate - truth), np.mean((low <= truth) & (truth <= high)), np.mean(high - low), labels
    )


def daily(kinds, runs, slice_=("", ""), **window):
    """Single windows, from installations that are 1 to 10 days old."""
    results = []
    for run in range(runs):
        if run % 10 == 0:
            survey = Survey(run)
        survey.forget_frames()
        survey.window(kinds, **window)
        results += survey.results(slice_)
    return score(results)


def monthly(runs, uneven):
    """Thirty windows pooled, overall and for model b. One day is an incident, at twice the traffic."""
    incident = two_models(with_control(0.4, *THUMBS))
    results = []
    for run in range(runs):
        survey = Survey(run)
        for day in range(30):
            requests = 40_000 if day == 17 else 8_000 if day % 7 > 4 else 20_000
            done = survey.random.uniform(0.05, 1) if uneven else 1.0
            survey.window(incident if day == 17 else CROWDED, requests, done=done)
        results.append(survey.results(("", ""), ("model", "b")))
    return [score(each) for each in zip(*results, strict=True)]
