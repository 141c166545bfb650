"""How far people have worked each stratum's random order. Nothing here touches the store.

Whoever chooses what to label chooses the result. So the sample is not what has a label, but all draws up to
a point in the order, and a draw there without a label is a gap that could be a pass or a failure. That point
follows from which draws have labels, and never from what the labels say.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from casemill.lib.stats.stratified import FEW_GAPS
from casemill.review.sampling.public import Slice

Place = tuple[str, str]
"""A frame's id and a stratum's name."""

_BEYOND_CHANCE = 6
"""A log likelihood ratio. Evenly scattered labels seldom reach it anywhere in a stratum."""
_NEGLIGIBLE = 0.01
"""A queue that is behind by no more than this share of a frame holds up no other, and leaves gaps."""


class Drawn(NamedTuple):
    """A draw for the estimate, with its sample's label if it has one."""

    frame_id: str
    stratum: str
    position: float
    passed: bool | None
    source: str = ""
    slices: Sequence[Slice] = ()
    targeted: bool = False
    """The sample was also picked out, and so may have been labelled ahead of its turn."""
    sample_id: str = ""
    signal: str = ""
    by_queue: bool = False
    """It was labelled through a filtered queue, which may be ahead of the others."""
    unreached: bool = False
    """Its task waits, and nobody has labelled or skipped it."""


def reached(draws: Iterable[Drawn]) -> dict[Place, list[Drawn]]:
    """The draws that count, gaps included, in each stratum where a label does. Give it whole frames."""
    frames: dict[str, dict[Place, list[Drawn]]] = defaultdict(lambda: defaultdict(list))
    for draw in draws:
        frames[draw.frame_id][draw.frame_id, draw.stratum].append(draw)
    ordered = [_as_worked(_in_step(strata)) for strata in frames.values()]
    trusting = [_cut(strata, picked=False) for strata in ordered]
    # Small frames hide picking one by one, and show it together.
    everywhere = has_many_gaps([draw for strata in trusting for part in strata.values() for draw in part])
    found: dict[Place, list[Drawn]] = {}
    for strata, worked in zip(ordered, trusting, strict=True):
        picked = everywhere or has_many_gaps([draw for part in worked.values() for draw in part])
        found |= _cut(strata, picked=True) if picked else worked
    return found


def gaps_in(draws: Iterable[Drawn]) -> int:
    return sum(draw.passed is None for draw in draws)


def has_many_gaps(draws: Sequence[Drawn]) -> bool:
    return gaps_in(draws) > FEW_GAPS * len(draws)


def ahead_of_turn(draws: Iterable[Drawn], worked: dict[Place, list[Drawn]]) -> list[Drawn]:
    """Labels that will count once the order has been worked up to them. Targeted work is expected to wait."""
    counted = {draw.sample_id for part in worked.values() for draw in part}
    return [d for d in draws if d.passed is not None and not d.targeted and d.sample_id not in counted]


def holding_up(frame: Sequence[Drawn]) -> Drawn | None:
    """The draw where the slowest queue stands, if labels beyond it must wait for that queue.

    They are mostly of one language or tenant, and would tilt the rate. A queue that has barely begun would
    leave next to nothing, though, so its draws are gaps, which the interval allows for.
    """
    last = max((draw.position for draw in frame if draw.by_queue), default=-math.inf)
    behind = [draw for draw in frame if draw.unreached and draw.position < last]
    if len(behind) <= _NEGLIGIBLE * len(frame):
        return None
    first = min(behind, key=attrgetter("position"))
    labels = [draw.position for draw in frame if draw.passed is not None]
    barely_begun = 4 * sum(each < first.position for each in labels) < len(labels)
    return None if barely_begun else first


def _in_step(strata: dict[Place, list[Drawn]]) -> dict[Place, list[Drawn]]:
    """One point serves the whole frame: in a small stratum, a point of its own would follow from what is in it."""
    if (slowest := holding_up([draw for part in strata.values() for draw in part])) is None:
        return strata
    return {place: [d for d in part if d.position < slowest.position] for place, part in strata.items()}


def _as_worked(strata: dict[Place, list[Drawn]]) -> dict[Place, list[Drawn]]:
    """A frame's strata in the queue's order, unless people plainly worked down `samples export`.

    That is in the order of ids, which are hashes and so just as random.
    """
    queued, exported = (
        {place: sorted(part, key=attrgetter(key)) for place, part in strata.items()}
        for key in ("position", "sample_id")
    )
    return exported if 4 * _passed_over(exported) < _passed_over(queued) else queued


def _passed_over(strata: dict[Place, list[Drawn]]) -> int:
    return sum(_last_label(marks) - sum(marks) for marks in map(_marks, strata.values()))


def _cut(strata: dict[Place, list[Drawn]], *, picked: bool) -> dict[Place, list[Drawn]]:
    found = {}
    for place, draws in strata.items():
        marks = _marks(draws)
        # Where labels were picked, the last of them does not show where the picking ended.
        count = _thins_out(marks if picked else marks[: _last_label(marks)])
        ends = [0, *(index for index, draw in enumerate(draws, 1) if not draw.targeted)]
        part = draws if count == len(marks) else draws[: ends[count]]
        if gaps_in(part) < len(part) and (any(marks) or not marks):
            found[place] = part
    return found


def _marks(draws: Sequence[Drawn]) -> list[bool]:
    """Which draws have labels. Targeted ones looked wrong, so they must not set the pace."""
    return [draw.passed is not None for draw in draws if not draw.targeted]


def _last_label(marks: Sequence[bool]) -> int:
    return max((index for index, mark in enumerate(marks, 1) if mark), default=0)


def _thins_out(marks: Sequence[bool]) -> int:
    """How many draws to keep: all, unless labels plainly thin out and the interval is narrower without the rest.

    Seeking the narrowest interval alone would favour stretches that are short of gaps by luck.
    """
    size, total = len(marks), sum(marks)
    if total in (0, size):
        return size
    fits = (
        (_fit(labels, count) + _fit(total - labels, size - count), count, labels)
        for count, labels in enumerate(accumulate(marks), 1)
        if labels * size > total * count
    )
    fit, count, labels = max(fits, default=(-math.inf, size, total))
    plain = fit - _fit(total, size) > _BEYOND_CHANCE
    return count if plain and _width(labels, count) < _width(total, size) else size


def _fit(labels: int, draws: int) -> float:
    return sum(n * math.log(n / draws) for n in (labels, draws - labels) if n)


def _width(labels: int, draws: int) -> float:
    """Roughly, at a rate near 80%."""
    return 1 - labels / draws + 1.5 / math.sqrt(draws)
