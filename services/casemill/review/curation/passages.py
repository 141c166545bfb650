"""Cutting texts: a long document into passages, and a passage or a long question into pieces."""

import re
from collections.abc import Iterator

PASSAGE_CHARS = 24_000
PROBE_CHARS = 3_000
"""Passages overlap by 1.5 times this, so whatever matches a probe lies whole in one of them."""

EMBEDDED_BYTES = 800
"""Of UTF-8, in which a thought takes about as much room in Chinese as in English."""
_SHORTEST_LINE = 20
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_LONGEST_SENTENCE = 300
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


def _pieces_in_bytes(text: str, size: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    return pieces(text, size * (end - start) // len(text[start:end].encode()), start, end)


def embedded_spans(passage: str) -> Iterator[tuple[int, int]]:
    """A short passage whole, and each line alone: one vector for many subjects resembles none of them."""
    whole = (0, len(passage))
    if short := len(passage.encode()) <= EMBEDDED_BYTES:
        yield whole
    for line in re.finditer(r"[^\n]+", passage):
        if len(line[0].encode()) >= _SHORTEST_LINE and not (short and line.span() == whole):
            yield from _pieces_in_bytes(passage, EMBEDDED_BYTES, *line.span())


def sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for sentence in _SENTENCE.finditer(text, start, end):
        yield from _pieces_in_bytes(text, _LONGEST_SENTENCE, *sentence.span())
