"""The dimensions by which requests are sliced. A slice is written `dimension=value`."""

from typing import Literal, get_args

SliceDimension = Literal["app", "model", "prompt_version", "language", "tenant", "tool"]
DIMENSIONS: tuple[SliceDimension, ...] = get_args(SliceDimension)

FIELDS = tuple(name for name in DIMENSIONS if name != "tool")
"""Each of these is a field of a request. A request is also in the slice of each tool that it called."""

VERSIONS: tuple[SliceDimension, ...] = ("model", "prompt_version")
"""These say what answered."""

OF_CASES: tuple[str, ...] = tuple(name for name in DIMENSIONS if name not in VERSIONS)
"""A case outlives what answered it, so it carries only the others."""
