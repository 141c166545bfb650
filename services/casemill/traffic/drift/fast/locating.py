"""The narrowest slice or pair that explains a move."""

import numpy as np
import scipy

from casemill.lib.stats.shares import Floats
from casemill.traffic.drift.explanation import narrowest
from casemill.traffic.drift.fast.baselines import Baselines
from casemill.traffic.drift.fast.review import known_levels
from casemill.traffic.drift.fast.steps import IS_SIZE, PAIR, Requests, parts_of
from casemill.traffic.drift.slices import dimension_of

_VISIBLE = 4.0
"""A best score below this means that the move is too thin in these requests to be placed."""
_PAIR_MARGIN = 2.0
"""By how much a pair's squared score must beat those of its tenant and its tool."""
_FAVOUR = {"tenant": 1.0, "app": 0.5}
_FAVOUR_NEW = 4.0
"""Added to squared scores. They decide between slices that hold nearly the same requests."""


def _session_weights(requests: Requests) -> Floats:
    """With these, a session of any length is worth less than two trials."""
    session = np.unique(requests.session, return_inverse=True)[1]
    weights: Floats = 2 / (np.bincount(session, requests.trials)[session] + 1)
    return weights


def _squared_scores(requests: Requests, baselines: Baselines, column: int) -> dict[str, float]:
    """For each slice, twice the log-likelihood ratio of a rise there."""
    overall = baselines.rows["usual"][0, column]
    usual = np.array(
        [
            max(levels, key=lambda level: abs(level - overall), default=overall)
            for levels in known_levels(requests, baselines, column)
        ]
    )
    weights, count = _session_weights(requests), len(requests.groups)
    trials = np.bincount(requests.group, requests.trials * weights, count)
    by_group = np.stack(
        [trials, np.bincount(requests.group, requests.totals * weights, count), trials * usual], 1
    )
    sums: dict[str, Floats] = {}
    for group, each in zip(requests.groups, by_group, strict=True):
        for name in group if each[0] else ():
            sums[name] = sums.get(name, 0) + each
    if not sums:
        return {}
    size, total, expected = np.array(list(sums.values())).T
    mean, before = total / size, expected / size
    if IS_SIZE[column]:
        squares = size * (mean - before) ** 2 / max(np.var(requests.totals - usual[requests.group]), 0.15)
    else:
        mean, before = np.clip(mean, 0, 1), np.clip(before, 0.005, 0.995)
        squares = (
            2 * size * (scipy.special.rel_entr(mean, before) + scipy.special.rel_entr(1 - mean, 1 - before))
        )
    return dict(zip(sums, (squares * (mean > before)).tolist(), strict=True))


def locate(requests: Requests, baselines: Baselines, column: int, whole: str, new: set[str]) -> str | None:
    """`requests` are those of the slice `whole`, which is named unless a narrower one is clearly better."""
    squares = _squared_scores(requests, baselines, column)
    if max(squares.values(), default=0) < _VISIBLE**2:
        return None
    scores = {"": squares[whole] ** 0.5}
    for name, square in squares.items():
        dimension = dimension_of(name)
        if dimension == PAIR:
            if square < max(squares[part] for part in parts_of(name)) + _PAIR_MARGIN:
                continue
        elif name in new:
            # What came just as the move did is named even if it has taken all the traffic.
            square += _FAVOUR_NEW + 3 * (square >= squares[whole])
        if name and name != whole:
            scores[name] = (square + _FAVOUR.get(dimension, 0)) ** 0.5
    return narrowest(scores) or whole
