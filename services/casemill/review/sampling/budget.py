"""How the frames of one window share its budget."""

import math
from collections.abc import Sequence

from casemill.review.sampling.tables.frames import FrameRow

_HEAD_START = 1 / 4
_EARLY_SHARE = 1 / 8
_RESERVE = 1 / 10
_FEWEST = 2


def early_budget(frame: FrameRow, earlier: Sequence[FrameRow]) -> int:
    """What an early frame may draw, which is nothing when too little is left to be worth one.

    Spending may run ahead of the clock by a quarter of the budget, and a tenth is always kept for the
    window's end, so that no number of early frames starves the traffic that is still to come.
    """
    budget, spent = frame.policy.budget, sum(each.drawn for each in earlier)
    elapsed = (frame.until - frame.window_start) / (frame.window_end - frame.window_start)
    allowed = budget * min(elapsed + _HEAD_START, 1 - _RESERVE) - spent
    wanted = max(budget * elapsed - spent, budget * _EARLY_SHARE, _FEWEST)
    count = int(min(allowed, wanted))
    return count if count >= max(min(frame.policy.floor, int(budget * _EARLY_SHARE)), _FEWEST) else 0


def frame_budget(frame: FrameRow, population: int, earlier: Sequence[FrameRow]) -> int:
    if frame.kind == "early":
        return max(early_budget(frame, earlier), _FEWEST)
    budget = frame.policy.budget
    if frame.kind == "regular":
        return max(budget - sum(each.drawn for each in earlier if each.kind == "early"), _FEWEST)
    # Late requests need a chance too, so they are drawn at the rate of the whole window.
    share = population / max(population + sum(each.population for each in earlier), 1)
    return max(budget - sum(each.drawn for each in earlier), math.ceil(budget * share), _FEWEST)
