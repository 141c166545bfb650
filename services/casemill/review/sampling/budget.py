"""How windows share the budget, and how the frames of one window share what it gets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from casemill.review.sampling.tables.frames import FrameRow

_HEAD_START = 1 / 4
_EARLY_SHARE = 1 / 8
_RESERVE = 1 / 10
_FEWEST = 2

RECENT_WINDOWS = 28
_FEWEST_WINDOWS = 5
# A window's size, against the mean of the recent ones. Steady traffic stays between these, and draws the budget.
_QUIET, _SURGE = 4 / 5, 5 / 4
_LEAST_SHARE, _MOST_SHARE = 1 / 4, 4
_RESERVE_BUDGETS = 2
"""The most that is borrowed, or kept unspent."""
_SETTLED_OVER = 14


class Spent(NamedTuple):
    """A recent window."""

    requests: int
    saved: int
    """Its policy's budget, less what it drew. Negative for a busy one."""


def window_budgets(budget: int, closing: Sequence[int], recent: Sequence[Spent]) -> list[int]:
    """What windows of these sizes may draw, so that a label stands for about as many requests in each.

    Busy windows spend what quiet ones have saved. A surge cannot wait for that, and so may borrow a little.
    The windows that follow repay a debt, and spend savings that have piled up.
    """
    sizes = [size for size in (*closing, *(each.requests for each in recent)) if size]
    if len(sizes) < _FEWEST_WINDOWS:
        return [budget] * len(closing)
    shares = [min(max(size * len(sizes) / sum(sizes), _LEAST_SHARE), _MOST_SHARE) for size in closing]
    saved = sum(each.saved for each in recent)
    reserve = _RESERVE_BUDGETS * budget
    usual = budget + (max(saved, -reserve) if saved < 0 else max(saved - reserve, 0)) / _SETTLED_OVER
    given = [max(round(usual * (share if share < _QUIET else 1)), _FEWEST) for share in shares]
    saved += sum(budget - count for count in given)
    if recent and max(shares, default=0) > _SURGE:
        saved += reserve
    wanted = [usual * max(share - 1, 0) for share in shares]
    granted = min(max(saved, 0) / (sum(wanted) or 1), 1)
    return [min(n + int(more * granted), _MOST_SHARE * budget) for n, more in zip(given, wanted, strict=True)]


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
    budget = frame.window_budget
    if frame.kind == "regular":
        left = frame.policy.budget - sum(each.drawn for each in earlier if each.kind == "early")
        return max(left * budget // frame.policy.budget, _FEWEST)
    # Late requests need a chance too, so they are drawn at the rate of the whole window.
    share = population / max(population + sum(each.population for each in earlier), 1)
    return max(budget - sum(each.drawn for each in earlier), math.ceil(budget * share), _FEWEST)
