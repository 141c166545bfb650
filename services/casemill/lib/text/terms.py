"""What a rewording keeps of a text: its numbers, the stems of its words, and pairs of Chinese characters.

The word index is built from the same patterns in SQL, so they stay within what both RE2 and `regex` read.
"""

from itertools import pairwise

import regex

from casemill.lib.text.language import COMMON_WORDS
from casemill.lib.text.numbers import numbers

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
UNSPACED_RUN = rf"[{_UNSPACED}]{{2,}}"
WORD = rf"[^{_UNSPACED}\p{{P}}\p{{S}}\p{{Z}}\p{{N}}\p{{C}}]{{3,}}"
STEM_CHARS = 5
STOP_WORDS = COMMON_WORDS["en"] | {
    "from",
    "they",
    "she",
    "her",
    "his",
    "their",
    "there",
    "were",
    "which",
    "but",
}

_UNSPACED_RUN, _WORD = regex.compile(UNSPACED_RUN), regex.compile(WORD)


def terms(text: str) -> set[str]:
    """Single numbers are common, so each also forms a term with the next."""
    text = text.lower()
    found = numbers(text)
    return {
        *found,
        *(" ".join(sorted(pair)) for pair in pairwise(found)),
        *(word[:STEM_CHARS] for word in _WORD.findall(text) if word not in STOP_WORDS),
        *(run[at : at + 2] for run in _UNSPACED_RUN.findall(text) for at in range(len(run) - 1)),
    }
