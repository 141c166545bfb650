"""The draws as one version of the guideline saw them. Nothing here touches the store.

Versions follow one another along each stratum's random order, and any stretch of that order is a random sample.
So the stretch that earlier versions worked is taken out, and what later ones labelled has not been reached.
Any other sample without a label under this version stays a gap. Like the order's own rules, these look only
at which draws have labels, and never at what the labels say.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from casemill.review.labeling.public import Drawn, SampleLabel, gaps_in, has_many_gaps, reached

_FEWEST_AGAIN = 10
"""Fewer second labels than this may be disputes or corrections that happen to lie at the head of the order."""


def under_version(
    draws: Iterable[Drawn], own: Mapping[str, SampleLabel], earlier: Collection[str]
) -> list[Drawn]:
    """`own` has the labels under the version, and `earlier` the samples that had one under an earlier version."""
    frames = defaultdict(list)
    for draw in draws:
        label = own.get(draw.sample_id)
        frames[draw.frame_id].append(
            draw._replace(passed=label.passed, source=label.source) if label else draw._replace(passed=None)
        )
    return [draw for frame in frames.values() for draw in _without_earlier_work(frame, earlier)]


def _without_earlier_work(draws: list[Drawn], earlier: Collection[str]) -> list[Drawn]:
    before = _worked(draw._replace(passed=draw.sample_id in earlier or None) for draw in draws)
    # If earlier labels were picked, what they left over is no random sample either.
    if not before or (has_many_gaps(before) and any(_is_first(draw, earlier) for draw in draws)):
        return draws
    stretch, now = {draw.sample_id for draw in before}, _worked(draws)
    again = sum(draw.passed is not None and draw.sample_id in stretch for draw in now)
    if again >= min(_FEWEST_AGAIN, len(stretch)) and again > gaps_in(now) and not has_many_gaps(now):
        return draws  # the stretch is being labelled anew, in its order
    return [draw for draw in draws if draw.sample_id not in stretch]


def _is_first(draw: Drawn, earlier: Collection[str]) -> bool:
    return draw.passed is not None and draw.sample_id not in earlier


def _worked(draws: Iterable[Drawn]) -> list[Drawn]:
    return [draw for part in reached(draws).values() for draw in part]
