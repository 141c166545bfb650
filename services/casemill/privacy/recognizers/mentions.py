"""Mentions and tags that spell someone's name, such as `@maria`, `@SalOkafor` and `#piasandberg`."""

import re

from casemill.privacy.lexicon import lexicon
from casemill.privacy.name_words import (
    DISTINCTIVE,
    GIVEN,
    MAYBE_GIVEN,
    MAYBE_SURNAME,
    SURNAME,
    UNKNOWN,
    kind_of,
)
from casemill.privacy.recognizers.base import Rule
from casemill.privacy.spans import USERNAME

_WORD = re.compile(r"(?:Mc)?[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])")
_SHORTEST = 3


def _is_full_name(first: str, last: str) -> bool:
    given, family = kind_of(first), kind_of(last)
    if given is GIVEN:
        return family in (*DISTINCTIVE, MAYBE_SURNAME, MAYBE_GIVEN) or last in lexicon().seldom
    return given in (MAYBE_GIVEN, UNKNOWN) and family is SURNAME and len(last) > 4


def _runs_names_together(word: str) -> bool:
    """With nothing to show where they part, both names must be listed, or else the first be a popular one."""
    known = lexicon()
    if word in known.counts or word in known.things:
        return False
    for cut in range(_SHORTEST, len(word) - _SHORTEST):
        first, last = word[:cut], word[cut:]
        if first in known.given and last in known.surnames:
            return True
        is_popular = cut > _SHORTEST and first in known.evidence[b"is popular given"]
        if is_popular and kind_of(first) is GIVEN and len(last) > 4 and known.is_distinctive(last):
            return True
    return False


def _spells_a_full_name(handle: str) -> bool:
    words = [word.lower() for word in _WORD.findall(handle)]
    return any(map(_is_full_name, words, words[1:])) or any(map(_runs_names_together, words))


def _spells_a_name(handle: str) -> bool:
    words = _WORD.findall(handle)
    return (len(words) == 1 and kind_of(words[0].lower()) is GIVEN) or _spells_a_full_name(handle)


# What follows in a decorator, a package's scope, an address or a path rules it out.
_HANDLE = r" ?(?P<value>[A-Za-z]\w{2,29}+)(?![\w(/=@-]|\.\w)"

RULES = [
    Rule(USERNAME, rf"(?<![\w.@/])@{_HANDLE}", near=r"(^|\W)@ ?[a-z]\w\w", reach=5, valid=_spells_a_name),
    Rule(USERNAME, rf"(?<![\w&#/])#{_HANDLE}", near=r"(^|\W)# ?[a-z]{7}", reach=9, valid=_spells_a_full_name),
]
