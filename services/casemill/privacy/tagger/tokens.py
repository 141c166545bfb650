"""What the tagger sees of a text. A token is a word with the gap that follows it, so tokens tile the text."""

import re
from enum import IntFlag
from functools import cache, lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from casemill.privacy.lexicon import lexicon, listed
from casemill.privacy.name_words import LETTERS
from casemill.privacy.placeholders import MASK

_IN_A_WORD = f"{LETTERS}0-9_{MASK}"
_TOKEN = re.compile(rf"[{_IN_A_WORD}'-]{{0,48}}+[^{_IN_A_WORD}]{{0,24}}+")
_PARTS = re.compile(rf"((?:[{_IN_A_WORD}'-]*[{_IN_A_WORD}])?)(.*)", re.DOTALL)
_PLAIN = bytes.maketrans(b"123456789\t\r", b"000000000  ")
_ONLY_LETTERS = re.compile(rf"[{LETTERS}]{{1,24}}(?:['-][{LETTERS}]{{1,24}}){{0,2}}")
_CAMEL_CASE = re.compile(r"(?<!Mc|De|Di|La|Le|Da|Du|Ja)(?<!Mac)(?<=[a-z])[A-Z]|[A-Z]{2}[a-z]{2}")
_CONTRACTION = re.compile(r"'(?:t|m|re|ve|ll|d)$")
_STRETCHED = re.compile(r"(.)\1\1")
_RUNS = re.compile(r"(.)\1+", re.DOTALL)
_CODE_FOLLOWS = re.compile(r"[(=@\[]|[./\\]\Z|::|://|\Z")
_CODE_PRECEDES = re.compile(r"(?:[/@#$\\%]|(?<!\.)\.|::|->|\A-*)\Z")
_FORMS = ("s", "'s", "ed", "d", "ly", "ing")
_NEVER, _LINKS = listed("never_names"), listed("particles")
_NO_NAMES = {b"is thing", b"is proper noun"}
_RARE, _COMMON, _EVERYDAY = 400, 5000, 200_000
"""Counts in the dictionary, where `refund` has 2,500."""


class Place(IntFlag):
    """Where a word stands, as the token before it shows."""

    APART = 1
    AFTER_A_NAME = 2
    AFTER_A_SLASH = 4
    AFTER_A_LISTED_NAME = 8


class Token(NamedTuple):
    length: int
    """Of the part that would be removed: the word without a possessive."""
    needs: int
    """The places in which it could be a name. Only there is it scored."""
    gives: int
    """The place that it makes for the next word."""
    form: list[bytes]
    """Features that any word has."""
    knowledge: list[bytes]
    """Features that only a known word has. Training hides them at times, to learn about unknown words."""
    is_common: bool = False


_APART, _AFTER_A_NAME, _AFTER_A_SLASH, _AFTER_A_LISTED_NAME = map(int, Place)


def _plain_forms() -> NDArray[np.uint16]:
    """By code point. The last stands for all beyond it."""
    forms = np.arange(0x2071, dtype="<u2")
    forms[0x250:0x1E00] = forms[0x1F00:0x2000] = forms[-1] = ord("…")
    forms[[ord("’"), 0xA0]] = ord("'"), ord(" ")
    return forms


_PLAIN_FORMS = _plain_forms()


def split(text: str) -> list[str]:
    """Digits and other scripts are made alike, in place, so that few different tokens occur."""
    if not text.isascii():
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        text = _PLAIN_FORMS.take(codes, mode="clip").tobytes().decode("utf-16-le")
    tokens = _TOKEN.findall(f"{text} ".encode().translate(_PLAIN).decode())
    tokens.pop()
    return tokens


def hashed(features: list[bytes]) -> list[int]:
    return list(map(crc32, features))


def describe(token: str) -> Token:
    parts = _PARTS.match(token)
    assert parts
    word, gap = parts.groups()
    form = [*_of_a_gap(gap)]
    if word[-2:] in ("'s", "'S"):
        word, gap = word[:-2], f"'s{gap}"
        form.append(b"possessive")
    gives = 0 if token and _CODE_PRECEDES.search(gap) else _APART
    if not _ONLY_LETTERS.fullmatch(word):
        form.append(b"shape " + _shape(word))
        return Token(0, 0, gives | (_AFTER_A_NAME if word[:1] == MASK and gap == " " else 0), form, [])

    known, lower = lexicon(), word.lower()
    count = known.counts.get(lower, 0)
    case = b"a" if word == lower else b"A" if word.isupper() else b"Aa" if word[0].isupper() else b"aA"
    lists = known.lists_with(lower)
    form += (b"case " + case, b"length %d %b" % (min(len(word), 12), case))
    knowledge = [b"word " + lower.encode(), *[b"%b %b" % (each, case) for each in lists], *lists]
    if count:
        forms = bytes([lower + ending in known.counts for ending in _FORMS])
        knowledge += (b"count %d" % count.bit_length(), b"forms " + forms, b"known " + case)
    form += _spelling(lower) if count < _COMMON or lists else [b"end " + lower[-2:].encode()]
    if not count and "-" in lower:
        form += (b"part %d" % (part in known.ordinary) for part in lower.split("-"))
        knowledge += (each for part in lower.split("-") for each in known.lists_with(part))

    needs = _needs(word, gap, count, is_listed=not _NO_NAMES.issuperset(lists))
    if gap == "/" and case == b"A":
        gives = _AFTER_A_SLASH
    elif len(word) == 1 and gap in (".", ". ") and case == b"A":
        gives = _APART | _AFTER_A_NAME
    elif needs and gap == " " and (needs & _APART or lower in _LINKS or len(word) == 1):
        gives |= _AFTER_A_NAME
    if case == b"Aa" and needs & _APART:
        needs |= _AFTER_A_LISTED_NAME * (lower in known.surnames)
        gives |= _AFTER_A_LISTED_NAME * (gap == " " and lower in known.given)
    return Token(len(word), needs, gives, form, knowledge, count >= _COMMON and not lists)


@lru_cache(maxsize=2048)
def _of_a_gap(gap: str) -> tuple[bytes, ...]:
    marks = b"gap " + _RUNS.sub(r"\1", gap.replace(" ", ""))[:4].encode()
    ends = (b"gap from " + gap.strip(" ")[:1].encode(), b"gap to " + gap[-1:].encode())
    return (marks,) if gap == " " else (marks, *ends)


def _needs(word: str, gap: str, count: int, *, is_listed: bool) -> int:
    lower = word.lower()
    if len(word) == 1:
        return _AFTER_A_NAME | (_APART if gap[:1] == "." and word != lower else 0) if gap[:1] in " ." else 0
    is_code = _CODE_FOLLOWS.match(gap) and not (gap == "/" and word.isupper())
    if is_code or lower in _NEVER or _CAMEL_CASE.search(word) or _CONTRACTION.search(lower):
        return 0
    if "-" in word and word == lower and not _may_be_joined_names(word.split("-")):
        return 0
    if lower in lexicon().things and not is_listed:
        return _AFTER_A_NAME
    most = _RARE if word == lower and not is_listed and lower in lexicon().ordinary else _EVERYDAY
    if count < most or (is_listed and word != lower) or lower in lexicon().given_words:
        return _APART | _AFTER_A_NAME | (_AFTER_A_SLASH if word.isupper() else 0)
    return _AFTER_A_NAME


def _may_be_joined_names(parts: list[str]) -> bool:
    """As `anne-marie` is, and `top-up` and `gpt-oss` are not."""
    known = lexicon()
    is_listed = any(part in known.given or part in known.surnames for part in parts if len(part) > 2)
    return is_listed and not known.ordinary.issuperset(parts)


def _shape(word: str) -> bytes:
    if MASK in word:
        return b"mask"
    if word.isdigit():
        return word[:6].encode()
    if len(word) < 7 and word[:1] == "0":  # `0pm`, `00th`
        return word.lstrip("0").lower().encode()
    return bytes(("0" in word, "_" in word, "-" in word, word.islower(), word.isupper(), not word))


def _spelling(lower: str) -> list[bytes]:
    marked = f"<{lower}>".encode()
    features = [marked[i : i + 3] for i in range(len(marked) - 2)]
    features += (marked[-2:], marked[:4], marked[:5], marked[-4:], marked[-5:], marked[-6:])
    if not lower.isascii():
        features.append(b"accent")
    if _STRETCHED.search(lower):
        features.append(b"stretched")
    if len(lower) > 3 and not _near_common_words().isdisjoint(_shortened(lower)):
        features.append(b"typo %d" % min(len(lower), 8))
    counts = lexicon().counts
    for i in range(3, len(lower) - 2):
        if counts.get(lower[:i], 0) > _COMMON < counts.get(lower[i:], 0):
            return [*features, b"compound"]
    return features


def _shortened(word: str) -> list[str]:
    """Two words are one slip of the finger apart if they share one of these."""
    return [word[:i] + word[i + 1 :] for i in range(len(word) + 1)]


@cache
def _near_common_words() -> frozenset[str]:
    known = lexicon()
    common = (word for word, count in known.counts.items() if count > 3 * _COMMON and word in known.ordinary)
    return frozenset(near for word in (*common, *listed("often_typed")) for near in _shortened(word))
