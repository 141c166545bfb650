"""The rules that say whether two texts match, and whether that blocks a case or asks for a review."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from casemill.lib.text import overlap
from casemill.lib.text.embeddings import Vectors
from casemill.review.curation.fingerprints import Wording, is_placeholder
from casemill_contracts.api.cases import MatchMethod

LONG_TOKENS = 20
"""From this length on, a text does not turn up elsewhere by chance."""
SHORTEST_TOKENS = 6
CONTAINMENT = 0.7
RESEMBLANCE = 0.6
"""From here on, two texts are near-duplicates. Below it, short ones often share only an opening."""

_COSINE_OF_LONG, _COSINE_OF_SHORT = 0.78, 0.84
_SAME_TEXT_COSINE = 0.99
_TOKENS_OF_NAME, _TOKENS_OF_VALUE = 4, 24


class Hit(NamedTuple):
    method: MatchMethod
    blocks: bool
    score: float
    threshold: float
    start: int
    end: int
    """The characters of the other text that match."""

    @property
    def strength(self) -> tuple[bool, bool, float]:
        return self.blocks, self.method != "embedding", self.score


def is_long(text: Wording) -> bool:
    return len(text.tokens) >= LONG_TOKENS


def compare(case: Wording, other: Wording, peers: Iterable[Wording] = ()) -> Hit | None:
    """The strongest lexical match. `peers` are texts near `other` in its own corpus."""
    whole = (0, len(other.text))
    if case.normal == other.normal:
        return Hit("hash", True, 1.0, 1.0, *whole)
    held = overlap.containment(case.literal_shingles, len(case.shingles), other.shingles)
    if held.score > CONTAINMENT and _is_original(case, other):
        return Hit("hash", True, 1.0, 1.0, *whole)
    needed = _containment_needed(len(case.tokens))
    if held.score >= needed:
        return Hit("containment", is_long(case), held.score, needed, *other.locate(held.start, held.end))
    if is_long(other) and len(other.normal) < len(case.normal):
        quoted = overlap.containment(other.literal_shingles, len(other.shingles), case.shingles).score
        if quoted >= CONTAINMENT:
            return Hit("quotation", False, quoted, CONTAINMENT, *whole)
    if held.score < RESEMBLANCE or (score := resemblance(case, other)) < RESEMBLANCE:
        return None
    nearest = max((resemblance(other, peer) for peer in peers if peer.normal != other.normal), default=0.0)
    needed = max(RESEMBLANCE, _closer_than(nearest, 0.3))
    return Hit("near_duplicate", False, score, needed, *whole) if score >= needed else None


def resemblance(one: Wording, other: Wording) -> float:
    return overlap.resemblance(one.literal_shingles, other.literal_shingles)


def _containment_needed(tokens: int) -> float:
    """The shorter a text, the more of it must be found: all of one of 6 tokens, and less is never enough."""
    return CONTAINMENT + (1 - CONTAINMENT) * max(LONG_TOKENS - tokens, 0) / (LONG_TOKENS - SHORTEST_TOKENS)


def _closer_than(similarity: float, share: float) -> float:
    return similarity + (1 - similarity) * share


def _is_original(case: Wording, other: Wording) -> bool:
    """Whether the texts differ only by values that were removed from the case and not from the other."""
    removed = sum(map(is_placeholder, case.tokens))
    if not removed or len(case.tokens) - removed < SHORTEST_TOKENS - 1:
        return False
    pattern, gap = "", ""
    for is_value, run in groupby(case.tokens, is_placeholder):
        if is_value:
            most = sum(_TOKENS_OF_NAME if token == "_person_" else _TOKENS_OF_VALUE for token in run)
            # A word in lower case is far more likely prose than a value.
            gap = rf"(?:[^ a-z]\S* ){{1,{most}}}?"
        else:
            pattern, gap = f"{pattern}(?>{gap}(?i:{re.escape(' '.join(run))} ))", ""
    return re.fullmatch(pattern + gap, " ".join(other.cased_tokens) + " ") is not None


class Neighbour(NamedTuple):
    position: int
    score: float
    threshold: float


def rewording(case: Wording, vector: Vectors, corpus: Vectors) -> Neighbour | None:
    """The corpus's nearest text, if the case is clearly closer to it than the corpus's own texts are.

    Short support queries all lie close together, so a fixed threshold would match most of them. A long
    text is measured against the third neighbour, so that a few variants in the corpus do not hide it.
    """
    scores = corpus @ vector
    nearest, floor = int(scores.argmax()), _COSINE_OF_LONG if is_long(case) else _COSINE_OF_SHORT
    if scores[nearest] < floor:
        return None
    around = corpus @ corpus[nearest]
    closest = np.sort(around[around < _SAME_TEXT_COSINE])[::-1]
    rank, share = (2, 0.5) if is_long(case) else (0, 0.6)
    needed = max(floor, _closer_than(float(closest[rank]), share)) if len(closest) > rank else floor
    return Neighbour(nearest, min(float(scores[nearest]), 1.0), needed) if scores[nearest] >= needed else None
