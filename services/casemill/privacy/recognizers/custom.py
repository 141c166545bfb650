"""The recognizers that users add in the settings."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import regex

from casemill.lib.text.decoding import Decoded
from casemill.privacy.recognizers.base import Recognizer
from casemill.privacy.rules import Rules
from casemill.privacy.spans import DENIED, Span, Unredactable

_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 2e-6
_INSIDE_A_STRING = regex.compile(r'[^"\\]+')


class UserPattern(Recognizer):
    """Unlike Presidio's own, it withholds the text when the pattern times out, instead of skipping it."""

    def __init__(self, entity: str, pattern: str) -> None:
        super().__init__(entity)
        self._pattern = regex.compile(unicodedata.normalize("NFC", pattern))
        self._group = self._pattern.groupindex.get("value", 0)

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        entity = self.supported_entities[0]
        for match in matches_in_time(entity, self._pattern, text):
            yield from within_strings(text, Span(match.start(self._group), match.end(self._group), entity))


def matches_in_time(entity: str, pattern: "regex.Pattern[str]", text: str) -> "list[regex.Match[str]]":
    try:
        return list(pattern.finditer(text, timeout=_SECONDS + _SECONDS_PER_CHARACTER * len(text)))
    except TimeoutError:
        raise Unredactable(f"the pattern for {entity} took too long") from None


def within_strings(text: str, span: Span) -> Iterator[Span]:
    """The parts of a span that can go while JSON stays valid: not quotes, nor what stands between strings."""
    for part in _INSIDE_A_STRING.finditer(text, span.start, span.end):
        if part.span() == span[:2] or part[0].strip(" \n\r\t,:[]{}"):
            yield Span(part.start(), part.end(), span.type)


def any_of(phrases: Iterable[str]) -> str:
    """A pattern for whole phrases in any letter case. They may touch Chinese text."""
    choices = "|".join(
        map(regex.escape, sorted((Decoded(each).text for each in phrases), key=len, reverse=True))
    )
    boundary = "(?:(?<![A-Za-z0-9])|(?![A-Za-z0-9]))"
    return f"(?i){boundary}(?:{choices}){boundary}"


def from_rules(rules: Rules) -> list[Recognizer]:
    patterns = [*rules.patterns.items(), *([(DENIED, any_of(rules.deny))] if rules.deny else [])]
    return [UserPattern(entity, pattern) for entity, pattern in patterns]
