"""Finds names with the trained model."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_TOKENS_AT_ONCE = 3000
"""Enough to repay NumPy's cost for each call, and few enough to stay in the processor's cache."""
_MARGIN = [""] * REACH
_ONES = np.ones(256, np.float32)
"""Longer than any token's list of features. A product with it is a quicker sum."""


class _Vocabulary(dict[str, bytes]):
    """The tokens last met, with their rows' numbers: as bytes, since joining those is the quickest way to an array."""

    def __init__(self, embed: Callable[[list[bytes]], Floats]) -> None:
        self._embed = embed
        room = _MOST_TOKENS + _TOKENS_AT_ONCE + 2 * _PIECE
        self.vectors = np.empty((room, WIDTH), np.float32)
        self.facts = np.empty((room, 4), np.uint8)
        """Each token's `length`, `needs`, `gives` and whole size."""

    def __missing__(self, token: str) -> bytes:
        length, needs, gives, form, knowledge, _ = describe(token)
        row = len(self)
        self.vectors[row], self.facts[row] = self._embed(form + knowledge), (length, needs, gives, len(token))
        self[token] = number = row.to_bytes(4, "little")
        return number


class Tagger:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._vectors = network.vectors * network.scale
        self._rows = dict(zip(network.hashes.tolist(), range(len(network.hashes)), strict=True))
        self._encoded, self._encoding = _Vocabulary(self._embed), threading.Lock()

    def forget(self) -> None:
        with self._encoding:
            self._encoded.clear()

    def names(self, text: str, deep: bool = False) -> list[Span]:
        return self.names_in([text], deep)[0]

    def names_in(self, texts: Sequence[str], deep: bool = False) -> list[list[Span]]:
        """Those of each text. Many texts together take half the time of each by itself."""
        # A long one goes in pieces, so that memory stays bounded.
        cores = [(number, core) for number, text in enumerate(texts) for core in range(0, len(text), _PIECE)]
        parts = [texts[number][max(0, core - _OVERLAP) : core + _PIECE + _OVERLAP] for number, core in cores]
        found: list[list[Span]] = [[] for _ in texts]
        for (number, core), part, words in zip(cores, parts, self._scored(parts), strict=True):
            offset = max(0, core - _OVERLAP)
            for start, end, _ in names_among(words, part, deep) if words else ():
                if core <= offset + start < core + _PIECE:
                    found[number].append(Span(offset + start, offset + end, PERSON))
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

    def _embed(self, features: list[bytes]) -> Floats:
        rows = [row for row in map(self._rows.get, hashed(features)) if row is not None]
        vector: Floats = _ONES[: len(rows)].dot(self._vectors.take(rows, axis=0))
        return vector

    def _scored(self, texts: Iterable[str]) -> Iterator[list[Scored]]:
        """For each text, the words that score above the floor."""
        tokens, firsts = _MARGIN.copy(), list[int]()
        for text in texts:
            firsts.append(len(tokens))
            tokens += split(text)
            tokens += _MARGIN
            if len(tokens) >= _TOKENS_AT_ONCE:
                yield from self._scored_together(tokens, firsts)
                tokens, firsts = _MARGIN.copy(), []
        if firsts:
            yield from self._scored_together(tokens, firsts)

    def _scored_together(self, tokens: list[str], firsts: list[int]) -> list[list[Scored]]:
        """The texts begin at the `firsts` of the tokens. A margin keeps each out of the next one's sight."""
        scored: list[list[Scored]] = [[] for _ in firsts]
        with self._encoding:
            if len(known := self._encoded) >= _MOST_TOKENS:
                known.clear()
            rows = np.frombuffer(b"".join(itemgetter(*tokens)(known)), "<u4")
            lengths, needs, gives, sizes = known.facts.take(rows, axis=0).T
            places = needs[1:] & gives[:-1]
            if not len(before := places.nonzero()[0]):
                return scored
            matrix = known.vectors.take(rows, axis=0)
        scores = self._network.scores(matrix, before + 1)
        # A listed given name with a listed family name is never dropped for its score alone.
        is_paired = (places[before] | places[before + 1]) >= _PAIRED
        if not len(kept := ((scores >= FLOOR) | is_paired).nonzero()[0]):
            return scored
        chosen, ends = before[kept] + 1, np.add.accumulate(sizes, dtype=np.intp)
        numbers = np.searchsorted(firsts, chosen, "right") - 1
        starts = ends[chosen - 1] - ends[np.take(firsts, numbers) - 1]
        columns = (numbers, starts, starts + lengths[chosen], np.maximum(scores[kept], FLOOR))
        for number, start, end, score in zip(*(each.tolist() for each in columns), strict=True):
            scored[number].append((start, end, score))
        return scored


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
