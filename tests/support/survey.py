"""Simulated traffic and labels, put through the product's own allocation and estimate."""

import math
from collections import Counter
from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import NamedTuple

import numpy as np

from casemill.review.labeling.random_order import Drawn
from casemill.review.quality.estimate import estimate
from casemill.review.sampling.allocation import allocate
from casemill.review.sampling.budget import RECENT_WINDOWS, Spent, window_budgets
from casemill.review.sampling.learning import Labelled, failures_by_signal, learn
from casemill.review.sampling.members import Cell
from casemill.review.sampling.slices import Size
from casemill.review.sampling.tables.frames import FrameRow


class Kind(NamedTuple):
    signal: str
    share: float
    failure: float
    model: str = "a"
    traits: tuple[str, ...] = ()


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


def with_topics(kinds, seed, topics=None, hot=0.15, held=0.7):
    """The kinds over 10 to 100 topics of uneven size, in each of which some requests take more steps.

    Topics with the share `hot` of the traffic have the share `held` of the failures without a signal. With
    `held=hot` they tell nothing. Steps never do.
    """
    random = np.random.default_rng(seed)
    topics = topics or int(random.integers(10, 101))
    shares = random.permutation(1 / np.arange(2, topics + 2))
    is_hot = np.zeros(topics, dtype=bool)
    for n in range(topics):
        is_hot[n] = not is_hot.any() or shares[is_hot].sum() + shares[n] <= hot * shares.sum()
    shares *= np.where(is_hot, hot / shares[is_hot].sum(), (1 - hot) / shares[~is_hot].sum())
    risks = np.where(is_hot, held / hot, (1 - held) / (1 - hot))
    names = random.permutation(topics)
    return [
        kind._replace(
            share=kind.share * share * part,
            failure=kind.failure * (risk if kind.signal == "control" else 1),
            traits=(f"model_calls={calls}", f"topic={n}"),
        )
        for kind in kinds
        for n, share, risk in zip(names, shares, risks, strict=True)
        for calls, part in (("1", 0.7), ("2", 0.3))
    ]


def points(kind, scores):
    return sum(
        each.points.get(trait, 0) for each in scores if kind.signal in each.base for trait in kind.traits
    )


class Survey:
    """Windows of one installation, each allocated by the labels of those before it."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.history, self.spent = [], []
        self.forget_frames()

    def forget_frames(self):
        self.frames, self.draws, self.sizes, self.requests, self.passes = [], [], [], Counter(), Counter()

    def window(self, kinds, requests=20_000, budget=200, done=1.0, scores=None):
        """Seal a frame, and label the share `done` of it in the queue's order. `scores` replace learned ones."""
        counts = self.random.multinomial(requests, [kind.share for kind in kinds])
        failed = self.random.binomial(counts, [kind.failure for kind in kinds])
        scores = learn(self.history[-6000:]) if scores is None else scores
        kinds = [kind._replace(traits=(f"model={kind.model}", *kind.traits)) for kind in kinds]
        cells, places = Counter(), [(kind.signal, points(kind, scores), kind.model) for kind in kinds]
        for place, count in zip(places, counts.tolist(), strict=True):
            cells[place] += count
        [given] = window_budgets(budget, [requests], self.spent[-RECENT_WINDOWS:])
        self.spent.append(Spent(requests, budget - given))
        strata = allocate(
            [Cell(signal, model, n, risk=risk) for (signal, risk, model), n in cells.items() if n],
            given,
            10,
            failures_by_signal(self.history),
            scores=scores,
        )
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=len(self.frames))
        frame = FrameRow.model_construct(frame_id=str(len(self.frames)), window_start=start, strata=strata)
        self.frames.append(frame)
        names = {place: frame.stratum_of(*place).name for place, count in cells.items() if count}
        members = {stratum.name: [] for stratum in strata}
        for kind, place, count, fails in zip(kinds, places, counts.tolist(), failed.tolist(), strict=True):
            if count:
                members[names[place]] += [(kind, True, count - fails), (kind, False, fails)]
                for slice_ in (("", ""), ("model", kind.model)):
                    self.requests[slice_] += count
                    self.passes[slice_] += count - fails
        self.sizes += [Size(("model", p[2]), frame.frame_id, name, cells[p]) for p, name in names.items()]
        for stratum in strata:
            self._label(frame, stratum, members[stratum.name], done)

    def _label(self, frame, stratum, groups, done):
        taken = self.random.multivariate_hypergeometric([count for *_, count in groups], stratum.drawn)
        name, weight = stratum.name, stratum.population / math.ceil(done * stratum.drawn)
        for rank, index in enumerate(self.random.permutation(np.repeat(np.arange(len(groups)), taken))):
            (kind, passed, _), position = groups[index], rank / stratum.drawn
            if position < done:
                self.history.append(Labelled("", kind.signal, weight, passed, kind.traits))
            verdict = passed if position < done else None
            self.draws.append(
                Drawn(frame.frame_id, name, position, verdict, "simulated", [("model", kind.model)])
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


def aged(traffic, installations, days, slice_=("", ""), **window):
    """For each day of age, the results of its single windows. `traffic` gives the kinds by installation and day."""
    results = [[] for _ in range(days)]
    for run in range(installations):
        survey = Survey(run * 10)
        for day in range(days):
            survey.forget_frames()
            survey.window(traffic(run, day), **window)
            results[day] += survey.results(slice_)
    return results


def daily(kinds, runs, slice_=("", ""), **window):
    """Single windows, from installations that are 1 to 10 days old."""
    return score([*chain(*aged(lambda *_: kinds, runs // 10, 10, slice_, **window))])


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
