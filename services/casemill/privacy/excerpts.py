"""Which other parts of a request the deep pass must read before it shows a short piece of it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from casemill.privacy.lexicon import lexicon
from casemill.privacy.placeholders import masked

_WORD = re.compile(r"[A-Za-z\u00c0-\u024f]{2,}")
_AROUND = 150
_PLACES_FOR_A_WORD = 4


def bearing_on(piece: str, texts: Iterable[str]) -> Iterator[str]:
    """The surroundings of the piece's words that could be names, where the texts use them too.

    A name that only its context gives away is then found without reading all the rest.
    """
    known = lexicon()
    words = {word.lower() for word in _WORD.findall(masked(piece))}
    doubtful = {w for w in words if w not in known.ordinary or w in known.given}
    # An ordinary word is taken for a name only where it has a capital.
    spellings = {*doubtful, *(w.title() for w in words if w in doubtful or w in known.surnames)}
    if not spellings:
        return
    pattern, seen = re.compile(rf"\b(?:{'|'.join(sorted(spellings))})\b"), Counter[str]()
    for text in texts:
        for match in pattern.finditer(text) if any(map(text.__contains__, spellings)) else ():
            seen[match[0]] += 1
            if seen[match[0]] <= _PLACES_FOR_A_WORD:
                yield text[max(0, match.start() - _AROUND) : match.end() + _AROUND]
