"""What the lists say of a word in Latin script, for values and handles that stand outside any sentence."""

import re
from enum import StrEnum
from functools import lru_cache

from casemill.privacy.lexicon import lexicon, listed

LETTERS = "A-Za-zÀ-ÖØ-öø-\u024f\u1e00-\u1eff"

_PARTICLES = listed("particles")
_SURNAME_FORM = re.compile(
    r"^(?:mc|o')\w{3}|\w{3}(?:[oe]v[aá]?|sk[iya]|ić|vich|enko|nen|sen|sson|d[oó]ttir|escu|poulos|wicz|czyk)$"
)
_CODE = re.compile(r"(?<!Mc|De|Di|La|Le)(?<!Mac)(?<=[a-z])[A-Z]|[A-Z]{2}[a-z]|^[A-Z]{2,4}$")


class Kind(StrEnum):
    GIVEN = "a given name and nothing else"
    MAYBE_GIVEN = "a given name, and also a word, a product or a place"
    SURNAME = "a family name and nothing else"
    MAYBE_SURNAME = "a family name, and also a word, a product or a place"
    UNKNOWN = "in no list"
    LINK = "an initial or a particle"
    OTHER = "a word, a product, a place or a name in code"


GIVEN, MAYBE_GIVEN, SURNAME, MAYBE_SURNAME, UNKNOWN, LINK, OTHER = Kind
DISTINCTIVE = (GIVEN, SURNAME, UNKNOWN)


@lru_cache(maxsize=50_000)
def kind_of(word: str) -> Kind:
    known, lower = lexicon(), word.lower()
    if word in _PARTICLES or len(word.rstrip(".")) == 1:
        return LINK
    if lower in known.given:
        return GIVEN
    if lower in known.given_words or lower in known.borrowed:
        return MAYBE_GIVEN
    if lower in known.surnames:
        return SURNAME if known.is_distinctive(lower) else MAYBE_SURNAME
    if not known.is_distinctive(lower):
        return OTHER
    if "-" in word:
        parts = [kind_of(part) for part in word.split("-")]
        return OTHER if OTHER in parts or LINK in parts else parts[0]
    return SURNAME if _SURNAME_FORM.search(lower) else OTHER if _CODE.search(word) else UNKNOWN


def is_rare_surname(previous: str, word: str) -> bool:
    """After a given name a seldom used word is rather a family name, as in `John Fairweather`."""
    return word.lower() in lexicon().seldom and word.istitle() and kind_of(previous) is GIVEN
