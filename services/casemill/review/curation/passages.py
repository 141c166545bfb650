"""Cutting texts: a long document into passages, and a passage or a long question into pieces."""

import re
from collections.abc import Iterator

PASSAGE_CHARS = 24_000
PROBE_CHARS = 3_000
"""Passages overlap by 1.5 times this, so whatever matches a probe lies whole in one of them."""

_EMBEDDED_CHARS = 800
_SHORTEST_LINE = 20
_BREAKS = (re.compile(r".*[.!?。！？]\s*", re.DOTALL), re.compile(r".*\s", re.DOTALL))


def passages(document: str) -> Iterator[str]:
    overlap = PROBE_CHARS * 3 // 2
    for start in range(0, max(len(document) - overlap, 1), PASSAGE_CHARS - overlap):
        yield document[start : start + PASSAGE_CHARS]


def pieces(text: str, size: int, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
    """Spans of at most `size` characters, which end with a sentence or a word where they can."""
    end = len(text) if end is None else end
    while end - start > size:
        breaks = (pattern.match(text, start + size // 2, start + size) for pattern in _BREAKS)
        cut = next((found.end() for found in breaks if found), start + size)
        yield start, cut
        start = cut
    yield start, end


def embedded_spans(passage: str) -> Iterator[tuple[int, int]]:
    """A short passage whole, and each line alone: one vector for many subjects resembles none of them."""
    whole = (0, len(passage))
    if short := len(passage) <= _EMBEDDED_CHARS:
        yield whole
    for line in re.finditer(rf"[^\n]{{{_SHORTEST_LINE},}}", passage):
        if not (short and line.span() == whole):
            yield from pieces(passage, _EMBEDDED_CHARS, *line.span())
