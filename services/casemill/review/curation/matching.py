"""The rules that say whether two texts match, and whether that blocks a case or asks for a review."""

import re
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from casemill.lib.text import overlap
from casemill.lib.text.language import language_of
from casemill.review.curation import boilerplate
from casemill.review.curation.fingerprints import NormalizedText, is_placeholder
from casemill_contracts.api.cases import MatchMethod

LONG_TOKENS = 20
"""From this length on, a text does not turn up elsewhere by chance."""
SHORTEST_TOKENS = 6
CONTAINMENT = 0.7
RESEMBLANCE = 0.6
"""From here on, two texts are near-duplicates. Below it, short ones often share only an opening."""

_SENTENCE_OF_CHINESE, _CHARS_OF_CONDITION = 60, 5
_TOKENS_OF_NAME, _TOKENS_OF_VALUE = 4, 24


class Hit(NamedTuple):
    method: MatchMethod
    blocks: bool
    score: float
    threshold: float
    start: int
    end: int
    """The characters of the other text that match."""
    languages: tuple[str, ...] = ()

    @property
    def strength(self) -> tuple[bool, bool, float]:
        return self.blocks, self.method != "embedding", self.score


def is_long(text: NormalizedText) -> bool:
    return len(text.tokens) >= LONG_TOKENS


def compare(
    case: NormalizedText, other: NormalizedText, peers: Collection[NormalizedText] = ()
) -> Hit | None:
    """The strongest lexical match. `peers` are texts near `other` in its own corpus."""
    hit = _strongest(case, other, peers)
    if hit and hit.blocks and hit.method != "hash":
        # What looks like a template may be a problem that was trained on with many instructions, so a person looks.
        own = boilerplate.without(boilerplate.template_of(case, peers), case, other)
        if own != (case, other) and _strongest(*own, ()) is None:
            return hit._replace(blocks=False)
    return None if hit and not hit.blocks and hit.score < 1 and _asks_for_another(case, other) else hit


def _asks_for_another(case: NormalizedText, other: NormalizedText) -> bool:
    """Whether two short Chinese texts fill one template with different things.

    Each character is a token, so a polite opening alone is most of such a text. An edit drops or adds
    a character here and there; another request has another word or number, or a condition more.
    """
    if max(len(case.tokens), len(other.tokens)) > _SENTENCE_OF_CHINESE or language_of(case.bare) != "zh":
        return False
    changes = SequenceMatcher(None, case.normal, other.normal, autojunk=False).get_opcodes()
    for kind, start, end, other_start, other_end in changes[1:]:  # the first may be a greeting
        ours, theirs = case.normal[start:end], other.normal[other_start:other_end]
        replaced = kind == "replace" and (min(len(ours), len(theirs)) > 1 or (ours + theirs).isdigit())
        inside = end < len(case.normal) and other_end < len(other.normal)
        if replaced or (kind != "equal" and inside and len(ours + theirs) >= _CHARS_OF_CONDITION):
            return True
    return False


def _strongest(case: NormalizedText, other: NormalizedText, peers: Iterable[NormalizedText]) -> Hit | None:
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
    needed = max(RESEMBLANCE, closer_than(nearest, 0.3))
    return Hit("near_duplicate", False, score, needed, *whole) if score >= needed else None


def resemblance(one: NormalizedText, other: NormalizedText) -> float:
    return overlap.resemblance(one.literal_shingles, other.literal_shingles)


def _containment_needed(tokens: int) -> float:
    """The shorter a text, the more of it must be found: all of one of 6 tokens, and less is never enough."""
    return CONTAINMENT + (1 - CONTAINMENT) * max(LONG_TOKENS - tokens, 0) / (LONG_TOKENS - SHORTEST_TOKENS)


def closer_than(similarity: float, share: float) -> float:
    return similarity + (1 - similarity) * share


def _is_original(case: NormalizedText, other: NormalizedText) -> bool:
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
