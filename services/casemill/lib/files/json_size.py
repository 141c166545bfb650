"""How many values some JSON holds, found without building them. Three bytes can be a value of 70 in memory."""

from collections import Counter

import numpy as np

_PIECE_BYTES = 2**20
_DEPTHS = 8
_MARKS = b'"{}[],:'
_NOT_MARKS = bytes(set(range(256)) - set(_MARKS))


class JsonSize:
    """Takes the text in pieces of any length. Invalid JSON gets some count, and is left to the parser."""

    def __init__(self) -> None:
        self.values = 0
        """At most this many are inside lists and objects."""
        self.items: Counter[int] = Counter()
        """How many are the items of lists, at each of the first depths. The outermost list is at depth 1.

        An empty list or object counts as holding one.
        """
        self._depth = self._quotes = 0
        self._backslash = b""

    def add(self, text: bytes) -> "JsonSize":
        for start in range(0, len(text), _PIECE_BYTES):
            piece = (self._backslash + text[start : start + _PIECE_BYTES]).replace(b"\\\\", b"")
            self._backslash = b"\\" if piece.endswith(b"\\") else b""
            self._count(piece.replace(b'\\"', b"").translate(None, _NOT_MARKS))
        return self

    def _count(self, marks: bytes) -> None:
        codes = np.frombuffer(marks, np.uint8)
        quotes = self._quotes + np.cumsum(codes == ord('"'))
        outside = codes[quotes % 2 == 0]
        opens, closes = (np.isin(outside, list(pair)) for pair in (b"{[", b"}]"))
        depths = self._depth + np.cumsum(opens.astype(np.int8) - closes)
        begins = opens | (outside == ord(","))
        self.values += int(begins.sum())
        # Each value follows an opening bracket or a comma. Those of an object also have a colon.
        for sign, where in (1, begins), (-1, outside == ord(":")):
            found = depths[where]
            for depth, count in enumerate(np.bincount(found[(found >= 0) & (found < _DEPTHS)])):
                self.items[depth] += sign * int(count)
        self._depth += int(opens.sum()) - int(closes.sum())
        self._quotes += marks.count(b'"')
