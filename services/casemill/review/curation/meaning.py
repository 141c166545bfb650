"""The rules that say when two texts' embeddings are so close that one may be a rewording of the other."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import eq
from typing import NamedTuple

import numpy as np

from casemill.lib.text.embeddings import Vectors
from casemill.lib.text.language import language_of
from casemill.lib.text.numbers import disagreement
from casemill.lib.text.words import chinese_names
from casemill.review.curation.fingerprints import NormalizedText
from casemill.review.curation.matching import closer_than, is_long

LEAST_COSINE = 0.7
"""Of the multilingual model. No evidence lowers the threshold past this."""
NEIGHBOURS = 24
"""How many of the nearest texts its rule should be given."""

_COSINE_OF_LONG, _COSINE_OF_SHORT = 0.78, 0.84
_SAME_TEXT_COSINE, _SAME_MEANING_COSINE = 0.99, 0.97
_UNRELATED_COSINE, _LEAST_WITHIN_LANGUAGE = 0.45, 0.72
_RIVALS, _CROWD, _OWN_TERMS, _LONG_BYTES = 8, 5, 5, 100


class Neighbour(NamedTuple):
    position: int
    score: float
    threshold: float
    languages: tuple[str, ...] = ()


def nearest(vector: Vectors, others: Vectors, count: int) -> list[int]:
    return [int(at) for at in np.argsort(-(others @ vector), kind="stable")[:count]]


def in_english(case: NormalizedText, vector: Vectors, corpus: Vectors) -> Neighbour | None:
    """The corpus's nearest text, if the case is clearly closer to it than the corpus's own texts are.

    Short support queries all lie close together, so a fixed threshold would match most of them. A long
    text is measured against the third neighbour, so that a few variants in the corpus do not hide it.
    """
    if not len(corpus):
        return None
    scores = corpus @ vector
    best, floor = int(scores.argmax()), _COSINE_OF_LONG if is_long(case) else _COSINE_OF_SHORT
    if scores[best] < floor:
        return None
    around = corpus @ corpus[best]
    closest = np.sort(around[around < _SAME_TEXT_COSINE])[::-1]
    rank, share = (2, 0.5) if is_long(case) else (0, 0.6)
    needed = max(floor, closer_than(float(closest[rank]), share)) if len(closest) > rank else floor
    return Neighbour(best, min(float(scores[best]), 1.0), needed) if scores[best] >= needed else None


def in_any_language(
    case: NormalizedText,
    vector: Vectors,
    texts: Sequence[NormalizedText],
    vectors: Vectors,
    overlap: Callable[[int, int], bool] = eq,
) -> list[Neighbour]:
    """Those of the case's nearest texts that match it, clearest first. Texts that `overlap` are not rivals.

    To this model, two requests of one template are closer than a request and its rewording. So the cosine
    must be higher the more of it a template explains, and lower where the two share what no other text has.
    """
    scores, order, found = vectors @ vector, nearest(vector, vectors, len(texts)), []
    for at in order[:_RIVALS]:
        if scores[at] < LEAST_COSINE:
            break
        apart = vectors @ vectors[at] < _SAME_MEANING_COSINE
        rivals = [each for each in order if apart[each] and not overlap(each, at)][:_RIVALS]
        crowd = float(scores[rivals[:_CROWD]].mean()) if rivals else 0.0
        needed = _needed(case, texts[at], [texts[each] for each in rivals], crowd)
        if scores[at] >= needed:
            found.append(
                Neighbour(at, min(float(scores[at]), 1.0), needed, (_language(case), _language(texts[at])))
            )
    return sorted(found, key=lambda each: each.threshold - each.score)


def _needed(
    case: NormalizedText, other: NormalizedText, rivals: Sequence[NormalizedText], crowd: float
) -> float:
    """The weights come from a logistic regression on half of the benchmark's pairs, and were then rounded."""
    stock = Counter(term for rival in rivals for term in rival.terms & case.terms)
    shared = case.terms & other.terms
    stock_share = sum(min(count, 2) / 2 for count in stock.values()) / max(len(case.terms), 1)
    template_share = len(shared & stock.keys()) / max(len(case.terms | other.terms), 1)
    own_terms = min(len(shared - stock.keys()) / _OWN_TERMS, 1)
    shortness = max(1 - min(len(case.bare.encode()), len(other.bare.encode())) / _LONG_BYTES, 0)
    differing, crowd = disagreement(case.bare, other.bare), max(crowd - _UNRELATED_COSINE, 0)
    needed = 0.3 * stock_share + 0.6 * template_share - 0.06 * own_terms
    needed += 0 if differing is None else 0.2 * min(2 * differing, 1) if differing else -0.06
    if (language := _language(case)) != _language(other):
        # No words are shared, so only the crowd can tell of a template.
        return LEAST_COSINE + max(needed + 0.45 * crowd + 0.1 * shortness, 0)
    if language == "zh":
        pairs = ((case.bare, other.bare), (other.bare, case.bare))
        unshared = sum(any(name not in two for name in chinese_names(one)) for one, two in pairs)
        needed += (0, 0.04, 0.16)[unshared]
    return max(0.68 + needed + 0.2 * crowd + 0.16 * shortness, _LEAST_WITHIN_LANGUAGE)


def _language(text: NormalizedText) -> str:
    if text.tongue == "english":
        return "en"
    return code if (code := language_of(text.bare)) not in ("", "en") else "und"
