"""The dimensions by which requests are sliced. A slice is written `dimension=value`."""

import re
from typing import Literal, get_args

SliceDimension = Literal["app", "model", "prompt_version", "language", "tenant", "tool"]
DIMENSIONS: tuple[SliceDimension, ...] = get_args(SliceDimension)

FIELDS = tuple(name for name in DIMENSIONS if name != "tool")
"""Each of these is a field of a request. A request is also in the slice of each tool that it called."""

VERSIONS: tuple[SliceDimension, ...] = ("model", "prompt_version")
"""These say what answered."""

OF_CASES: tuple[str, ...] = tuple(name for name in DIMENSIONS if name not in VERSIONS)
"""A case outlives what answered it, so it carries only the others."""

TOPIC = "topic"
"""A request's topic can be found or merged later, so nothing copies it: it is read from the request when asked for."""
TOPIC_ID = re.compile(r"\btop_[0-9a-f]{8}\b")


def is_found_topic(slice_: str) -> bool:
    """Rather than a slice that people named `topic=…` themselves."""
    dimension, _, value = slice_.partition("=")
    return dimension == TOPIC and bool(TOPIC_ID.fullmatch(value))
