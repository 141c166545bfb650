"""Taking part of a set. A critical case can veto a release, so none is ever left out."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from casemill.release.replay.tables.manifest import RunCase

T = TypeVar("T")


def within(shuffled: Sequence[T], limit: int | None, is_critical: Callable[[T], bool]) -> list[T]:
    """Every critical one, even beyond the limit, and the first of the others up to it."""
    critical = [each for each in shuffled if is_critical(each)]
    others = [each for each in shuffled if not is_critical(each)]
    return critical + others[: None if limit is None else max(0, limit - len(critical))]


def reweighted(cases: Sequence[RunCase], beyond: int) -> list[RunCase]:
    """The cases that were taken at random also stand for the traffic of those that were not."""
    taken = sum(not case.critical for case in cases)
    return [
        case.model_copy(update={"weight": case.weight * (1 + beyond / taken)})
        if case.weight and not case.critical
        else case
        for case in cases
    ]
