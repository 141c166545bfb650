"""Words that people reported as leaks, which are known here only by keyed hashes.

A phrase is stored as a short hash of its first word, its number of words, and a hash of them all. A text
costs one split and a set lookup for each word, however many phrases there are.
"""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

import numpy as np

from casemill.lib.key import Key
from casemill.lib.text.decoding import Decoded
from casemill.privacy.base64_text import encoded_texts
from casemill.privacy.placeholders import MASK, masked
from casemill.privacy.spans import HAN, Span

MOST_WORDS = 64

# Scripts that have no spaces, or that join particles to a name. Each of their characters counts as a word.
_UNSPACED = (
    f"{HAN}\U00020000-\U0003134f\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\uac00-\ud7a3"
)
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_SPACED = re.compile(rf"{_LETTER}++(?:[{_MARKS}]++{_LETTER}*+)*+")
_IN_SPACED = re.compile(rf"{_LETTER}|[{_MARKS}]")
_WORD = re.compile(rf"[{_UNSPACED}]|(?<![^\W_{_UNSPACED}]){_SPACED.pattern}")
# A phrase never reaches over JSON's quotes and brackets, or over a placeholder.
_NEXT_WORD = re.compile(rf'(?:[^\w"\\{{}}\[\]{MASK}{_UNSPACED}]|_){{0,6}}+({_WORD.pattern})')
_UP_TO_COMMA = re.compile(r"[^,\s][^,]*")
_ACCENT = re.compile("[\u0300-\u036f]")
_APART = bytes(code if chr(code).isalnum() else 32 for code in range(256))
_MOST_REMEMBERED, _LONGEST_REMEMBERED, _FEW = 100_000, 32, 8


def fold(word: str) -> str:
    """Without letter case and accents."""
    if word.isascii():
        return word.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", word.casefold())).replace("\u0131", "i")
    return unicodedata.normalize("NFC", bare).casefold()


def is_spaced(word: str) -> bool:
    return bool(_SPACED.match(word))


def _readable(text: str) -> str:
    """The form in which a text is searched."""
    return masked(Decoded(text).text)


def _run(text: str, first: re.Match[str]) -> Iterator[tuple[str, int]]:
    """The words that follow on from one, each with its end."""
    yield first[0], (end := first.end())
    while match := _NEXT_WORD.match(text, end):
        yield match[1], (end := match.end())


def phrases_in(selection: str) -> Iterator[list[str]]:
    """Each unbroken run of words, folded."""
    text, end = _readable(selection), 0
    while first := _WORD.search(text, end):
        run = list(_run(text, first))
        yield [fold(word) for word, _ in run]
        end = run[-1][1]


def hashed(key: Key, words: Collection[str]) -> str:
    """How a phrase of folded words is stored."""
    return f"{_head(key, next(iter(words)))}:{len(words)}:{key.digest('leak', ' '.join(words))}"


def _head(key: Key, word: str) -> str:
    return key.digest("leak head", word)[:6]


class Learned:
    """`phrases` are hashed, each with the types of the spans that it gives."""

    def __init__(self, key: Key, phrases: Iterable[tuple[str, str]] = ()) -> None:
        self._key = key
        self.phrases = frozenset(phrases)
        types, lengths = defaultdict(list), defaultdict(set)
        for phrase, type_ in sorted(self.phrases):
            head, length, _ = phrase.split(":")
            types[phrase].append(type_)
            lengths[head].add(int(length))
        self._types: Mapping[str, list[str]] = dict(types)
        self._lengths: Mapping[str, set[int]] = dict(lengths)
        self.forget()

    def forget(self) -> None:
        self._begin_nothing: set[str] = set()
        # By code point: ASCII, punctuation, and unspaced characters that begin no phrase, as they are met.
        self._of_no_note = np.zeros(sys.maxunicode + 1, bool)
        self._of_no_note[:128] = True

    def spans(self, text: str) -> list[Span]:
        """The text must be decoded and masked. Spans may overlap."""
        if not self.phrases or not (firsts := self._first_words(text)):
            return []
        found = []
        for first in _occurrences(text, firsts):
            lengths = firsts[first[0]]
            run = list(islice(_run(text, first), max(lengths)))
            words = [fold(word) for word, _ in run]
            for length in (each for each in lengths if each <= len(run)):
                for type_ in self._types.get(hashed(self._key, words[:length]), ()):
                    # Commas stay, so that a JSON list stays one.
                    parts = _UP_TO_COMMA.finditer(text, first.start(), run[length - 1][1])
                    found += [Span(*part.span(), type_) for part in parts]
        return found

    def found_in(self, text: str) -> set[str]:
        """The types of the phrases that a text holds, as it is stored."""
        visible = _readable(text)
        inner = (self.found_in(blob.text) for blob in encoded_texts(visible))
        return {span.type for span in self.spans(visible)}.union(*inner)

    def _first_words(self, text: str) -> dict[str, set[int]]:
        """The text's words, as they are written, with which a phrase may begin. Each has those phrases' lengths."""
        noted = () if text.isascii() else self._of_note(text)
        if any(map(_IN_SPACED.match, noted)):
            words = _SPACED.findall(text)
        else:
            words = text.encode("ascii", "replace").translate(_APART).decode().split()
        words += noted
        if (known := self._begin_nothing).issuperset(words):
            return {}
        if len(known) > _MOST_REMEMBERED:
            self.forget()
        firsts = {}
        for word in set(words) - known:
            if lengths := self._lengths.get(_head(self._key, fold(word))):
                firsts[word] = lengths
            elif len(word) <= _LONGEST_REMEMBERED:
                known.add(word)
        return firsts

    def _of_note(self, text: str) -> list[str]:
        """Its letters outside ASCII that are parts of words, or may begin a phrase."""
        codes, noted = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32), []
        for character in map(chr, set(codes[~self._of_no_note[codes]].tolist())):
            if _IN_SPACED.match(character) or _head(self._key, fold(character)) in self._lengths:
                noted.append(character)
            else:
                self._of_no_note[ord(character)] = True
        return noted


def _occurrences(text: str, words: Collection[str]) -> Iterator[re.Match[str]]:
    if len(words) > _FEW:  # a search for each would not take linear time
        yield from (match for match in _WORD.finditer(text) if match[0] in words)
        return
    for word in words:
        at = -1
        while (at := text.find(word, at + 1)) >= 0:
            if (match := _WORD.match(text, at)) and match[0] == word:
                yield match
