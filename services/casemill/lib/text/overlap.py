"""How much of one text another holds, by shingles of five bytes.

Five bytes of UTF-8 are about one word in English and in Chinese, so one threshold serves both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SHINGLE_BYTES = 5
SPAN_FACTOR = 1.5

Shingles = NDArray[np.int64]


class Containment(NamedTuple):
    score: float
    start: int
    end: int
    """The bytes of the document in which the shared shingles lie."""


def shingles(text: str) -> Shingles:
    """One number for each position, in order."""
    data = np.frombuffer(text.encode().ljust(SHINGLE_BYTES), np.uint8).astype(np.int64)
    count = len(data) - SHINGLE_BYTES + 1
    found = data[:count].copy()
    for offset in range(1, SHINGLE_BYTES):
        found |= data[offset : offset + count] << (8 * offset)
    return found


def distinct_shingles(texts: Sequence[str]) -> Shingles:
    return np.unique(np.concatenate([shingles(text) for text in texts]))


def resemblance(one: Shingles, other: Shingles) -> float:
    """The Jaccard index of two sets of distinct shingles."""
    shared = len(np.intersect1d(one, other, assume_unique=True))
    return shared / (len(one) + len(other) - shared)


def containment(wanted: Shingles, length: int, document: Shingles) -> Containment:
    """The largest share of `wanted` within any span of the document 1.5 times `length` long.

    Without that bound, a long document would hold the shingles of any text in its language.
    """
    slots = np.searchsorted(wanted, document) % len(wanted)
    positions = np.flatnonzero(wanted[slots] == document)
    if not len(positions):
        return Containment(0.0, 0, 0)
    width = int(length * SPAN_FACTOR)
    # A hit counts in the spans that end on it or after it, until the same shingle comes again.
    order = np.argsort(slots[positions], kind="stable")
    at, slot = positions[order], slots[positions][order]
    until = at + width
    repeats = slot[1:] == slot[:-1]
    until[:-1][repeats] = np.minimum(until[:-1], at[1:])[repeats]
    size = len(document) + width
    counts = np.cumsum(np.bincount(at, minlength=size) - np.bincount(until, minlength=size))
    last = int(counts.argmax())
    first = int(positions[np.searchsorted(positions, last - width, side="right")])
    return Containment(float(counts[last] / len(wanted)), first, last + SHINGLE_BYTES)
