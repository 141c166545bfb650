"""The part of a conversation that says what it is about, and the words in it."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.lib.text.terms import STEM_CHARS
from casemill.lib.text.words import HAN, fold

EDGE = 300
"""How many characters are read from each end of what the user wrote: a template surrounds the question."""
_TEMPLATE_SHARE, _TEMPLATE_TEXTS = 0.3, 10

_UNSPACED = rf"{HAN}\u3040-\u30ff\u0e00-\u0e7f"
_WORD = re.compile(rf"([^\W\d_{_UNSPACED}]{{1,{STEM_CHARS}}})[^\W\d_{_UNSPACED}]*")
_RUN = re.compile(f"[{_UNSPACED}]+")
_SENTENCE = re.compile(r"[^\n.!?:。！？：]+[\n.!?:。！？：]*")


def asked(user_turns: Iterable[str | None]) -> str:
    """All turns count, since the last is often just "yes, please"."""
    text = "\n".join(filter(None, user_turns))
    return PLACEHOLDER.sub(" ", text if len(text) <= 2 * EDGE else f"{text[:EDGE]}\n{text[-EDGE:]}")


def terms(text: str) -> set[int]:
    """Hashes of the stems of its words, and of the characters and their pairs in a script without spaces."""
    if text.isascii():
        found = set(_WORD.findall(text.lower()))
    else:
        found = set(_WORD.findall(text := fold(text)))
        for run in _RUN.findall(text):
            found.update(run, map(str.__add__, run, run[1:]))
    return {zlib.crc32(term.encode()) for term in found}


def without_template(texts: Sequence[str]) -> list[str]:
    """Without the sentences that many different texts have in common, which would make them all alike."""
    cut = {text: _SENTENCE.findall(text) for text in texts}
    counts = Counter(each for sentences in cut.values() for each in set(map(str.strip, sentences)))
    most = max(_TEMPLATE_SHARE * len(cut), _TEMPLATE_TEXTS)
    own = {text: "".join(each for each in cut[text] if counts[each.strip()] < most).strip() for text in cut}
    return [own[text] or text for text in texts]
