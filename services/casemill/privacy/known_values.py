"""Removing from a new text the values that a redacted one already has placeholders for.

The redacted text no longer shows the deep pass what to look for, but its placeholders are keyed hashes.
"""

import re
from collections.abc import Iterator

from pydantic import BaseModel

from casemill.lib.key import Key
from casemill.lib.text.decoding import Decoded
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.privacy.placeholders import masked, placeholder
from casemill.privacy.quoting import Quoting
from casemill.privacy.spans import PHONE
from casemill.privacy.walk import M, free_texts, rewritten
from casemill_contracts.base import Mark

_JSON_STRING = re.compile(r'"([^"\n]*)"(\s*:)?')
_WORD = re.compile(r"\w(?:[\w.@+-]*\w)?")
_PHONE = re.compile(r"[\d\s()+.-]+")
_LONGEST_VALUE = 200


class KnownValues:
    def __init__(self, key: Key, redacted: BaseModel) -> None:
        found = [each for text in free_texts(redacted) for each in PLACEHOLDER.finditer(text)]
        self._key, self._known = key, {each[0] for each in found}
        self._types = sorted({each["type"] for each in found})

    def removed_from(self, model: M) -> M:
        return rewritten(model, self._rewrite) if self._known else model

    def _rewrite(self, text: str, mark: Mark | None) -> str:
        if mark:
            return text
        decoded, quoting = Decoded(text), Quoting(text)
        parts, done = list[str](), 0
        for start, end, new in self._find(masked(decoded.text)):
            if decoded.is_shifted:
                start, end = decoded.original(start), decoded.original(end)
            if text[start:end].isdecimal() and (number := quoting.bare_number(start, end)):
                start, end, quote = number
                new = f"{quote}{new}{quote}"
            if start >= done:
                parts += (text[done:start], new)
                done = end
        return "".join(parts) + text[done:]

    def _find(self, text: str) -> list[tuple[int, int, str]]:
        found = [
            (start, end, new)
            for start, end in set(_candidates(text))
            if 0 < end - start <= _LONGEST_VALUE and (new := self._placeholder(text[start:end]))
        ]
        return sorted(found, key=lambda each: (each[0], -each[1]))

    def _placeholder(self, value: str) -> str | None:
        # A phone number's placeholder goes by its last ten digits, whatever stands before them.
        types = (each for each in self._types if each != PHONE or _PHONE.fullmatch(value))
        spellings = (placeholder(self._key, type_, value) for type_ in types)
        return next((each for each in spellings if each in self._known), None)


def _candidates(text: str) -> Iterator[tuple[int, int]]:
    """Whole values, and words. Within a sentence, "will" is not the Will of the conversation."""
    if not text.lstrip().startswith(("{", "[")):
        yield 0, len(text)
    for string in _JSON_STRING.finditer(text):
        if not string[2]:
            yield string.span(1)
            if len(words := list(_WORD.finditer(text, *string.span(1)))) <= 3:
                yield from (word.span() for word in words)
    for word in _WORD.finditer(text):
        if not (word[0].isalpha() and word[0].islower()):
            yield word.span()
