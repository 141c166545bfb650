"""A redacted text as matching sees it: its normal form, and the fingerprints that find it."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby, islice
from zlib import crc32

from casemill.lib.text import overlap
from casemill.lib.text.foreign import Tongue, tongue_of
from casemill.lib.text.placeholders import PLACEHOLDER, to_types
from casemill.lib.text.terms import terms
from casemill.lib.text.words import HAN, TOKEN, fold, tokens

_STRIDE = 3
_DENSE_BELOW_TOKENS = 60
_PAIRS_BELOW_TOKENS = 14
_MAX_PROBED_RUNS = 60

# A name or an address has a placeholder for each of its parts, and counts as one token.
_VALUE = re.compile(r"<([A-Z][A-Z0-9_]{0,39})>(?:[\s,.]{0,3}<\1>)*")
_SPACE_BY_HAN = re.compile(rf" (?:(?<=[{HAN}] )|(?=[{HAN}]))")
_TOKEN_OR_VALUE = re.compile(rf"{PLACEHOLDER.pattern}(?:[\s,.]{{0,3}}<(?P=type)_\w{{8}}>)*|{TOKEN.pattern}")


def is_placeholder(token: str) -> bool:
    return token[0] == token[-1] == "_"


def _joined(parts: Iterable[str]) -> str:
    text = " ".join(parts)
    return text if text.isascii() else _SPACE_BY_HAN.sub("", text)


def fingerprint(value: str) -> int:
    """Short enough to collide, so whatever it finds is then compared in full."""
    return crc32(value.encode())


class NormalizedText:
    """Letter case, width, spacing and punctuation do not count, nor whose value a placeholder stands for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._typed = _VALUE.sub(r" _\1_ ", to_types(text)) if "<" in text else text
        self.tokens = tokens(self._typed) or fold(text).split()
        self.normal = _joined(self.tokens)

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(self.normal.encode()).hexdigest()[:32]

    @cached_property
    def tongue(self) -> Tongue | None:
        return tongue_of(self.text)

    @property
    def prose(self) -> str:
        """For the embedding model, to which a placeholder's digits are noise."""
        return _VALUE.sub(lambda value: value[1].lower(), to_types(self.text))

    @cached_property
    def bare(self) -> str:
        """Folded, and without placeholders."""
        return fold(PLACEHOLDER.sub(" ", self.text))

    @cached_property
    def terms(self) -> set[str]:
        return terms(self.bare)

    @property
    def cased_tokens(self) -> list[str]:
        return TOKEN.findall(unicodedata.normalize("NFKC", self._typed))

    @cached_property
    def shingles(self) -> overlap.Shingles:
        return overlap.shingles(self.normal)

    @cached_property
    def literal_shingles(self) -> overlap.Shingles:
        """The distinct shingles outside placeholders, where the other text may have the value itself."""
        runs = (_joined(run) for removed, run in groupby(self.tokens, is_placeholder) if not removed)
        long_enough = [run for run in runs if len(run.encode()) >= overlap.SHINGLE_BYTES]
        return overlap.distinct_shingles(long_enough or [self.normal])

    def stored_fingerprints(self) -> set[int]:
        """A long text keeps only triples that do not overlap, so each edit to a copy breaks at most one."""
        step = 1 if len(self.tokens) < _DENSE_BELOW_TOKENS else _STRIDE
        return self._fingerprints(range(0, len(self.tokens) - 2, step))

    def sought_fingerprints(self) -> set[int]:
        """Three triples in a row always include one that a copy of the text has stored."""
        count = len(self.tokens) - 2
        runs = range(0, count, max(_STRIDE, count // _MAX_PROBED_RUNS))
        return self._fingerprints(at for run in runs for at in range(run, min(run + _STRIDE, count)))

    def _fingerprints(self, starts: Iterable[int]) -> set[int]:
        words = self.tokens
        found = {crc32(f"{words[at]} {words[at + 1]} {words[at + 2]}".encode()) for at in starts}
        if len(words) < _PAIRS_BELOW_TOKENS:
            found |= {fingerprint(" ".join(words[at : at + 2])) for at in range(len(words) - 1)}
        return found | {fingerprint(self.hash)}

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """The characters of the text that these bytes of its normal form came from."""
        data = self.normal.encode()
        first, last = (len(TOKEN.findall(data[:at].decode(errors="ignore"))) for at in (start + 1, end))
        found = list(islice(_TOKEN_OR_VALUE.finditer(self.text), max(first - 1, 0), last))
        return (found[0].start(), found[-1].end()) if found else (0, len(self.text))
