"""Whether a text needs the multilingual model.

One yes in a corpus of millions fetches that model, so names, formulas, code and typos must all pass for English.
`language_of` guesses more freely.
"""

import re
import unicodedata
from functools import cache
from typing import Literal

import regex

from casemill.lib.text.language import COMMON_WORDS, LATIN_WORD
from casemill.lib.text.placeholders import PLACEHOLDER

Tongue = Literal["english", "foreign"]

_SAMPLE_CHARS = 2048
_RAREST_WORD = 300
"""Below this count, the dictionary has many words of other languages."""
_LATIN = regex.compile(r"\p{Latin}")
# Words, and not the single letters of formulas and emoticons. Greek letters also stand side by side in formulas.
_OTHER_WORD = regex.compile(r"[\p{Greek}\p{M}]{4,}|(?:[^\P{L}\p{Latin}\p{Greek}]\p{M}*){2,}")
_WORD_OF_ONE_SIGN = regex.compile(r"[\p{Han}\p{Hangul}]")
_CODE = re.compile(r"[=_{}\[\]<>\\|#@~^]|\w[.(]\w")
_PROSE_WORD = regex.compile(r"(?<![\w-])\p{Latin}{2,}(?![\w-])")
_ENGLISH_COMMON = COMMON_WORDS["en"]
_FOREIGN_COMMON = {
    word for words in COMMON_WORDS.values() for word in words if len(word) > 1
} - _ENGLISH_COMMON


@cache
def english_words() -> frozenset[str]:
    from spellchecker import SpellChecker

    counts = SpellChecker().word_frequency.dictionary
    return frozenset(word for word, count in counts.items() if count >= _RAREST_WORD) - _FOREIGN_COMMON


def tongue_of(text: str) -> Tongue | None:
    """None for a text without words."""
    text = PLACEHOLDER.sub(" ", text[:_SAMPLE_CHARS])
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        latin, others = len(_LATIN.findall(text)), _OTHER_WORD.findall(text)
        if 10 * sum(len(word) for word in others if not (latin and word[0].isupper())) > latin:
            return "foreign"
    if not (words := set(LATIN_WORD.findall(text.lower()))):
        return "foreign" if _WORD_OF_ONE_SIGN.search(text) else None
    return "foreign" if _is_foreign_prose(text, words) else "english"


def _is_foreign_prose(text: str, distinct: set[str]) -> bool:
    english = len(distinct & _ENGLISH_COMMON)
    if text.isascii() and english > len(distinct & _FOREIGN_COMMON) + 1:
        return False
    # Names are in no dictionary, so a word with a capital counts only if it is a common one that opens the text.
    found = _PROSE_WORD.findall(text.lower() if text.isupper() else text)
    words = {word for word in found if word.islower()}
    words |= {word.lower() for word in found[:1] if word.istitle()} & _FOREIGN_COMMON
    signs = len(words & _FOREIGN_COMMON) + sum(not word.isascii() for word in words)
    if english > signs + 1 or (signs < 4 and _CODE.search(text)) or (not signs and len(words) < 5):
        return False
    unknown = len(words - english_words())
    if signs:
        return unknown >= (2 if text[-1] in "?!." else 4) and 2 * unknown > len(words)
    return not english and unknown >= 0.85 * len(words) and text[0].isupper()
