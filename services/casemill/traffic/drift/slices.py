"""A slice is named `dimension=value`, and all traffic is the slice without a name."""

from collections.abc import Iterable


def dimension_of(slice_: str) -> str:
    return slice_.partition("=")[0]


def value_of(dimension: str, slices: Iterable[str]) -> str | None:
    """Of the first of these slices that has the dimension."""
    return next((each.partition("=")[2] for each in slices if dimension_of(each) == dimension), None)
