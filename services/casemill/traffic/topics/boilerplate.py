"""The sentences that an application puts around a question. Left in, they would make a topic of their own."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable

_SENTENCE = re.compile(r"[^\n.!?:。！？：]+[\n.!?:。！？：]*")
_MIN_TEXTS = 10
_EVERYWHERE = 0.3
_LONG = 120
"""In bytes. Fixed words of this length are no question that people happen to type alike."""


def _hash(sentence: str) -> int:
    return zlib.crc32(sentence.strip().encode())


def template_of(texts: Iterable[str]) -> frozenset[int]:
    """The hashes of its sentences. They are in much of the traffic, or always come together as a form does."""
    distinct = set(texts)
    holders = defaultdict(set)
    for number, text in enumerate(distinct):
        for sentence in _SENTENCE.findall(text):
            holders[sentence.strip()].add(number)
    together = defaultdict(list)
    for sentence, numbers in holders.items():
        if len(numbers) >= _MIN_TEXTS:
            together[frozenset(numbers)].append(sentence)
    return frozenset(
        _hash(sentence)
        for numbers, group in together.items()
        if len(numbers) >= _EVERYWHERE * len(distinct) or _is_form(group)
        for sentence in group
    )


def _is_form(sentences: Collection[str]) -> bool:
    has_heading = any(each.endswith((":", "：")) for each in sentences)
    return has_heading or len("".join(sentences).encode()) >= _LONG


def without(template: Collection[int], text: str) -> str:
    """The text as it is, if nothing else would be left."""
    if not template:
        return text
    return "".join(each for each in _SENTENCE.findall(text) if _hash(each) not in template).strip() or text
