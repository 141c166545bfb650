"""Choosing, by the word index, the few stretches of a corpus that are worth embedding for one case."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.review.curation import passages
from casemill.review.curation.fingerprints import NormalizedText, fingerprint
from casemill.review.curation.tables import corpora, terms
from casemill.review.curation.tables.corpora import IndexPartRow
from casemill.review.curation.vectors import PassageRange

_MAX_TERMS, _MAX_POSTINGS = 1000, 400_000
_BLOCKS, _EXCERPTS, _VARIANTS = 24, 6, 5
_LONGEST_EXCERPT = 2
"""Times the case's length."""


class Excerpt(NamedTuple):
    weight: float
    span: PassageRange
    text: NormalizedText
    variants: Sequence["Excerpt"] = ()
    """The runs that overlap it and weigh the most after it. Words alone often place its ends a sentence off."""


class Shortlist:
    def __init__(self, store: Store, indexes: Sequence[IndexPartRow]) -> None:
        self._store = store
        self._serials = [index.serial for index in indexes if index.size]
        self._blocks = sum(index.size for index in indexes)
        self._frequency: dict[int, int] = {}

    def excerpts(self, sought: set[str], size: int) -> list[Excerpt]:
        """Runs of sentences, of about `size` bytes, that hold the rarest of these terms. The best come first."""
        if not (self._serials and (weights := self._weights(sought))):
            return []
        blocks = terms.heaviest(self._store, self._serials, self._affordable(weights), _BLOCKS)
        rows = corpora.passages(self._store, [passage for passage, _ in blocks])
        best: dict[PassageRange, Excerpt] = {}
        for passage, block in blocks:
            text = rows[passage].text if passage in rows else ""
            if runs := sorted(_runs(text, block * terms.BLOCK_STEP, weights, size), reverse=True):
                first, *others = (
                    Excerpt(weight, (passage, start, end), NormalizedText(text[start:end]))
                    for weight, start, end in islice(
                        (run for run in runs if run[1] < runs[0][2] and runs[0][1] < run[2]), 1 + _VARIANTS
                    )
                )
                best[first.span] = first._replace(variants=others)
        return sorted(best.values(), key=lambda excerpt: -excerpt.weight)[:_EXCERPTS]

    def _weights(self, sought: set[str]) -> dict[str, float]:
        keys = {term: fingerprint(term) for term in sorted(sought, key=fingerprint)[:_MAX_TERMS]}
        if new := [key for key in keys.values() if key not in self._frequency]:
            self._frequency |= dict.fromkeys(new, 0) | terms.frequencies(self._store, self._serials, new)
        counts = {term: self._frequency[key] for term, key in keys.items()}
        return {term: math.log1p(self._blocks / count) for term, count in counts.items() if count}

    def _affordable(self, weights: Mapping[str, float]) -> dict[int, float]:
        """The rarest terms, as far as a bounded number of postings goes."""
        chosen, left = {}, _MAX_POSTINGS
        for term in sorted(weights, key=lambda term: -weights[term]):
            if (left := left - self._frequency[fingerprint(term)]) >= 0:
                chosen[fingerprint(term)] = weights[term]
        return chosen


def _runs(text: str, start: int, weights: Mapping[str, float], size: int) -> Iterator[tuple[float, int, int]]:
    """Each run of a block's sentences, with the weight of its terms, less the further it is from `size`."""
    spans = list(passages.sentences(text, start, start + terms.BLOCK_CHARS))
    held = [NormalizedText(text[slice(*span)]).terms & weights.keys() for span in spans]
    sizes = [len(text[slice(*span)].encode()) for span in spans]
    for first in range(len(spans)):
        found, length, weight = set[str](), 0, 0.0
        for last in range(first, len(spans)):
            length += sizes[last]
            if last > first and length > _LONGEST_EXCERPT * size:
                break
            weight += sum(weights[term] for term in sorted(held[last] - found))
            found |= held[last]
            if weight:
                yield weight * math.sqrt(min(length / size, size / length)), spans[first][0], spans[last][1]
