"""Finds names with the trained model."""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from operator import itemgetter

import numpy as np

from casemill.privacy.placeholders import MASK, pieces
from casemill.privacy.spans import PERSON, Span, merge
from casemill.privacy.tagger.deciding import FLOOR, Scored, names_among
from casemill.privacy.tagger.network import REACH, WIDTH, Floats, Network
from casemill.privacy.tagger.tokens import Place, describe, hashed, split

_MOST_LOOKS, _MOST_TOKENS = 4, 60_000
_PAIRED = int(Place.AFTER_A_LISTED_NAME)
_PIECE, _OVERLAP = 32_000, 400
_FACTS = struct.Struct("BBBB")
"""What begins a token's row: its `length`, `needs`, `gives` and whole size, in the space of one number."""
_ROW = _FACTS.size + 4 * WIDTH
_MARGIN = [""] * REACH
_ONES = np.ones(256, np.float32)
"""Longer than any token's list of features. A product with it is a quicker sum."""


class _Rows(dict[str, bytes]):
    """The rows of the tokens last met. A plain lookup takes half the time of `lru_cache`."""

    def __init__(self, encode: Callable[[str], bytes]) -> None:
        self._encode = encode

    def __missing__(self, token: str) -> bytes:
        if len(self) >= _MOST_TOKENS:
            self.clear()
        self[token] = row = self._encode(token)
        return row


class Tagger:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._vectors = network.vectors * network.scale
        self._rows = dict(zip(network.hashes.tolist(), range(len(network.hashes)), strict=True))
        self._encoded = _Rows(self._encode)

    def forget(self) -> None:
        self._encoded.clear()

    def names(self, text: str, deep: bool = False) -> list[Span]:
        if len(text) <= _PIECE:
            return list(names_among(words, text, deep)) if (words := self._scored(text)) else []
        # In pieces, so that memory stays bounded.
        found = []
        for core in range(0, len(text), _PIECE):
            offset = max(0, core - _OVERLAP)
            piece = text[offset : core + _PIECE + _OVERLAP]
            for start, end, _ in names_among(self._scored(piece), piece, deep):
                if core <= offset + start < core + _PIECE:
                    found.append(Span(offset + start, offset + end, PERSON))
        return found

    def more_names(self, text: str, known: Sequence[Span]) -> list[Span]:
        """For the deep pass: the less sure names, and those that show once their neighbours are removed."""
        found = self.names(text, deep=True)
        new = [*known, *found]
        for _ in range(_MOST_LOOKS):
            if not new:
                break
            text = _without(text, new)
            found += (new := self.names(text, deep=True))
        return found

    def _encode(self, token: str) -> bytes:
        """As bytes, since joining those is the quickest way to a text's matrix."""
        length, needs, gives, form, knowledge, _ = describe(token)
        rows = [row for row in map(self._rows.get, hashed(form + knowledge)) if row is not None]
        vector: Floats = _ONES[: len(rows)].dot(self._vectors.take(rows, axis=0))
        return _FACTS.pack(length, needs, gives, len(token)) + vector.tobytes()

    def _scored(self, text: str) -> list[Scored]:
        """The words that score above the floor."""
        rows = b"".join(itemgetter(*_MARGIN, *split(text), *_MARGIN)(self._encoded))
        # Each token's `needs` against the `gives` before it, all at once.
        possible = int.from_bytes(rows[_ROW + 1 :: _ROW]) & int.from_bytes(rows[2:-_ROW:_ROW])
        if not possible:
            return []
        places = np.frombuffer(possible.to_bytes(len(rows) // _ROW), np.uint8)
        positions = places.nonzero()[0]
        matrix = np.frombuffer(rows, np.float32).reshape(-1, WIDTH + 1)[:, 1:]
        scores = self._network.scores(matrix, positions)
        # A listed given name with a listed family name is never dropped for its score alone.
        is_paired = (places[:-1] | places[1:])[positions] >= _PAIRED
        if not len(kept := ((scores >= FLOOR) | is_paired).nonzero()[0]):
            return []
        facts, chosen = np.frombuffer(rows, np.uint8).reshape(-1, _ROW), positions[kept]
        starts = np.add.accumulate(facts[:, 3], dtype=np.intp)[chosen - 1]
        ends = starts + facts[:, 0][chosen]
        return list(
            zip(starts.tolist(), ends.tolist(), np.maximum(scores[kept], FLOOR).tolist(), strict=True)
        )


def _without(text: str, found: list[Span]) -> str:
    """The text as it will be read once these are replaced, but with its offsets."""
    parts, done = list[str](), 0
    for start, end, _ in pieces(text, merge(found)):
        parts += (text[done:start], MASK * (end - start))
        done = end
    return "".join(parts) + text[done:]


@cache
def tagger() -> Tagger:
    return Tagger(Network.load())
