"""From scored words to names. Scores are log-odds, and their limits were chosen on the validation parts."""

import re
from collections.abc import Iterable, Iterator

from casemill.privacy.lexicon import lexicon, listed
from casemill.privacy.name_words import (
    DISTINCTIVE,
    GIVEN,
    LINK,
    MAYBE_GIVEN,
    MAYBE_SURNAME,
    OTHER,
    SURNAME,
    UNKNOWN,
    Kind,
    kind_of,
)
from casemill.privacy.placeholders import MASK
from casemill.privacy.spans import PERSON, Span

Scored = tuple[int, int, float]

FLOOR = -3.5
"""Enough for a word right beside a name, and for a name that the lists speak for."""
_LIKELY = -2.0
"""Enough for a popular given name, and for a doubtful word to join a name."""
_EVEN = -0.5
"""Enough for two words, of which the last means nothing else, and in the deep pass for any with a capital."""
_PROBABLE = 0.3
"""Enough in lower case, where few products stand as a name does."""
_SURE = 1.5
_ALSO_A_WORD = 2.8
"""For a name that is also an ordinary word, a city or a product, such as `Price` or `Austin`."""
_UNLIKELY = 4.0
"""For a word amid code or another script."""
_BESIDE_A_PLACEHOLDER = 5.5
"""In the fast pass. A removal shifts the scores around it, and a second run must add nothing."""

_LINKS = listed("particles")
_BEFORE_A_THING = (" the ", " a ", " in ", " near ", " my ", " your ")
_BEFORE_A_PLACE = listed("place_prefixes")
_ORDINARY = {OTHER, MAYBE_SURNAME, LINK}
_AMID_CODE = re.compile(r"[=`]|\w[(\[]|\n    ")
_OTHER_SCRIPT = re.compile("[^\0-\u2e7f]")
_QUOTES = ('"', "'", "\\")
_STARTS_A_VALUE = re.compile(r"""["']: ?\[?\\*["']\Z""")
_ENDS_A_KEY = re.compile(r"""\\*["']:""")
_UNDER_A_THING = re.compile(
    rf"(?:{'|'.join(sorted(listed('keys_of_things')))})s?(?:_?name)?\\*{_STARTS_A_VALUE.pattern}",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Z]{1,3}(?:-[A-Z]{3})?")
_AFTER_A_CODE = re.compile(r"[a-z] [A-Z]{2,3} \Z")


def names_among(words: Iterable[Scored], text: str, deep: bool) -> Iterator[Span]:
    previous, is_wary = -9, not deep and MASK in text
    for start, end, score in _joined(words, text):
        if is_wary and text.find(MASK, max(0, start - 32), end + 24) >= 0:
            is_name = score >= _BESIDE_A_PLACEHOLDER
        else:
            is_name = score >= _UNLIKELY or score >= _least_score(text, start, end, previous, deep)
        if is_name and not _must_stay(text, start, end):
            previous = end
            yield Span(start, end, PERSON)


def _joined(words: Iterable[Scored], text: str) -> Iterator[Scored]:
    """Neighbours make one name, with the best score of a word that is more than an initial or a particle."""
    first = last = -9
    before, best = (-9, -9, 0.0), None
    for word in words:
        start, end, score = word
        if start - before[1] > 2 or not _belong_together(text, before, word):
            if best is not None:
                yield first, last, best
            first, best = start, None
        before = word
        if end - start > 3 or not (end - start == 1 or text[start:end] in _LINKS):
            last, best = end, score if best is None or score > best else best
        elif score >= _SURE:
            last = end
    if best is not None:
        yield first, last, best


def _belong_together(text: str, one: Scored, other: Scored) -> bool:
    left, gap, right = text[one[0] : one[1]], text[one[1] : other[0]], text[other[0] : other[1]]
    if gap != " ":
        return len(left) == 1 and gap in (".", ". ")
    if left[0].isupper() == right[0].isupper() or left in _LINKS or right in _LINKS:
        return one[2] >= _LIKELY or kind_of(left) is not OTHER
    return min(one[2], other[2]) >= _LIKELY and OTHER not in (kind_of(left), kind_of(right))


def _least_score(text: str, start: int, end: int, previous: int, deep: bool) -> float:
    """The lists move the limit both ways. `previous` is where the name before this one ends."""
    name, known = text[start:end], lexicon()
    words = name.lower().split()
    if LINK in (kinds := [*map(kind_of, words)]):
        kinds = [kind for kind in kinds if kind is not LINK] or [LINK]
    if name.islower():
        if _AMID_CODE.search(text, max(0, start - 30), end + 30):
            return _UNLIKELY
        if {GIVEN, SURNAME}.isdisjoint(kinds) and all(word in known.counts for word in words):
            return _ALSO_A_WORD
        if kinds in ([GIVEN, SURNAME], [GIVEN, UNKNOWN]):
            return FLOOR
    if _ORDINARY.issuperset(kinds) or name.lower() in known.things:
        return _SURE if name == text and words[0] in known.surnames else _ALSO_A_WORD
    if name.istitle() and _is_backed(text, (start, end), kinds, previous, deep):
        return FLOOR
    if _OTHER_SCRIPT.search(text, max(0, start - 3), end + 3) and set(kinds) == {UNKNOWN}:
        return _UNLIKELY  # amid another script the model has no context to go by
    if len(kinds) > 1 and kinds[-1] in DISTINCTIVE and (name.islower() or OTHER not in kinds):
        return _LIKELY if kinds[0] is MAYBE_GIVEN and name.istitle() else _EVEN
    is_popular = kinds[0] is GIVEN and words[0] in known.evidence[b"is popular given"]
    if is_popular and name.istitle():
        return _LIKELY
    return _PROBABLE if name.islower() else _EVEN if deep else _SURE


def _is_backed(text: str, place: tuple[int, int], kinds: list[Kind], previous: int, deep: bool) -> bool:
    """Whether the lists settle it, for a name with capitals."""
    start, end = place
    if start - previous == len(" and ") and text.startswith(" and ", previous):  # `Grace and Will`
        return kinds[0] in (GIVEN, MAYBE_GIVEN)
    if (kinds[0] is GIVEN and len(kinds) > 1) or (kinds == [MAYBE_GIVEN] and text.startswith("'s ", end)):
        return True
    is_the_whole_answer = start == 0 and len(text) - end < 2
    is_enough = is_the_whole_answer or (deep and kinds != [UNKNOWN])
    return is_enough and all(kind in DISTINCTIVE for kind in kinds)


def _must_stay(text: str, start: int, end: int) -> bool:
    """What replay needs, whatever its score: cities, brands, codes, and a tool's keys and enum values."""
    name, known = text[start:end], lexicon()
    lower, before = name.lower(), text[start - 24 if start > 24 else 0 : start]
    if lower in known.things and (" " in name or f" {before.lower()}".endswith(_BEFORE_A_THING)):
        return True
    if (words := (before + name).rsplit(" ", 2))[1:] and words[
        -2
    ].lower() in _BEFORE_A_PLACE:  # `Santa Monica`
        return True
    if before[-1:] in _QUOTES and _STARTS_A_VALUE.search(before):
        # Under a key of people, such as `last_name`, another recognizer takes the word.
        is_enum = " " not in name and text[end : end + 1] in _QUOTES and lower not in known.given
        if is_enum or _UNDER_A_THING.search(before):
            return True
    if before[-1:] in _QUOTES and name.islower() and " " not in name and _ENDS_A_KEY.match(text, end):
        return lower not in known.given
    if lower in known.ordinary and _AFTER_A_CODE.search(before):  # `Cherry MX Brown`
        return True
    # `JFK`, but not a ticket's `LEE/AMY`.
    return name.isupper() and bool(_CODE.fullmatch(name)) and "/" not in (before[-1:], text[end : end + 1])
