"""The part of a conversation that says what it is about, and the words in it."""

import re
import zlib
from collections.abc import Iterable

from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.lib.text.question import questions
from casemill.lib.text.terms import STEM_CHARS
from casemill.lib.text.words import HAN, fold

EDGE = 300
"""How many characters are read from each end of what the user wrote: a template surrounds the question."""

_UNSPACED = rf"{HAN}\u3040-\u30ff\u0e00-\u0e7f"
_WORD = re.compile(rf"([^\W\d_{_UNSPACED}]{{1,{STEM_CHARS}}})[^\W\d_{_UNSPACED}]*")
_RUN = re.compile(f"[{_UNSPACED}]+")


def asked(user_turns: Iterable[str | None]) -> str:
    """All turns count, since the last is often just a detail."""
    text = "\n".join(questions(user_turns))
    # Twice, since a cut can leave half of a placeholder.
    text = PLACEHOLDER.sub(" ", _ends(text, 2 * EDGE))
    return _ends(text, EDGE)


def _ends(text: str, each: int) -> str:
    return text if len(text) <= 2 * each else f"{text[:each]}\n{text[-each:]}"


def terms(text: str) -> set[int]:
    """Hashes of the stems of its words, and of the characters and their pairs in a script without spaces."""
    if text.isascii():
        found = set(_WORD.findall(text.lower()))
    else:
        found = set(_WORD.findall(text := fold(text)))
        for run in _RUN.findall(text):
            found.update(run, map(str.__add__, run, run[1:]))
    return {zlib.crc32(term.encode()) for term in found}
