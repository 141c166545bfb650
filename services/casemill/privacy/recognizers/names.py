"""Names in Latin script that need no cue, and account names that are made of one."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress, count

from casemill.privacy.lexicon import lexicon
from casemill.privacy.name_words import (
    CAPITALISED,
    DISTINCTIVE,
    GIVEN,
    LINK,
    MAYBE_GIVEN,
    MAYBE_SURNAME,
    OTHER,
    SURNAME,
    UNKNOWN,
    is_used_as_a_thing,
    kind_of,
    stretches,
)
from casemill.privacy.recognizers.base import Recognizer, Rule
from casemill.privacy.spans import PERSON, USERNAME, Span

_WORDS = frozenset({OTHER, LINK, MAYBE_SURNAME})
"""A run of only these holds no name."""
_SECOND_WORD = re.compile(r" (?:[a-z]\.? )?([a-z]{2,20})(?![\w(=/@-])")


class Names(Recognizer):
    def __init__(self) -> None:
        super().__init__(PERSON)
        self._known = lexicon()

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for match in CAPITALISED.finditer(text):
            run = match[0]
            if " " not in run:
                if (
                    kind_of(run) is GIVEN
                    and not run.isupper()
                    and not is_used_as_a_thing(text, match.start(), [run])
                ):
                    yield Span(match.start(), match.end(), PERSON)
                continue
            if not _WORDS.issuperset(map(kind_of, run.split(" "))):
                yield from self._in_run(text, match)
        yield from self._in_lower_case(text)

    def _in_run(self, text: str, run: re.Match[str]) -> Iterator[Span]:
        for offset, words in stretches(run[0]):
            start = run.start() + offset
            end = start + len(" ".join(words))
            while words and not self._begins_a_name(words):
                start += len(words.pop(0)) + 1
            if words and not is_used_as_a_thing(text, start, words):
                yield Span(start, end, PERSON)

    def _begins_a_name(self, words: list[str]) -> bool:
        word, first = words[0], kind_of(words[0])
        if first is GIVEN or len(words) == 1:
            return first is GIVEN and (len(words) > 1 or not word.isupper())
        second = next(kind for kind in map(kind_of, words[1:]) if kind is not LINK)
        if first is MAYBE_GIVEN:
            return second is not MAYBE_GIVEN and (
                second is not UNKNOWN or word.lower() in self._known.given_words
            )
        if first not in DISTINCTIVE:
            return False
        if second is MAYBE_SURNAME:
            return words[-1].lower() not in self._known.things
        return second in (GIVEN, SURNAME) or len(words[1]) <= 2 or (second is UNKNOWN and not word.isupper())

    def _in_lower_case(self, text: str) -> Iterator[Span]:
        """A known given name, and then a word that is a family name or nothing else."""
        words = text.split(" ")
        if not (names := self._known.given.intersection(words)):
            return
        ends = list(accumulate(map(len, words)))
        for index in compress(count(), map(names.__contains__, words)):
            end = ends[index] + index
            if (second := _SECOND_WORD.match(text, end)) and kind_of(second[1]) in (
                SURNAME,
                MAYBE_SURNAME,
                UNKNOWN,
            ):
                yield Span(end - len(words[index]), second.end(), PERSON)


def is_handle(value: str) -> bool:
    kinds = [kind_of(word.lower()) for word in re.findall("[A-Za-z]+", value)]
    if len(kinds) != 2 or OTHER in kinds:
        return False
    if GIVEN in kinds or SURNAME in kinds:
        return UNKNOWN not in kinds or kinds[0] is GIVEN
    return kinds == [MAYBE_GIVEN, MAYBE_SURNAME] and value[-3:].isdigit()


def may_be_handle(value: str) -> bool:
    """For a value known to be a user's id, one word that could be a name is enough."""
    match = re.fullmatch(r"(?!cust|user|acct|usr)([A-Za-z]{2,})[._]([A-Za-z]{2,})[._]?\d*", value)
    return match is not None and (
        is_handle(value) or (min(map(len, match.groups())) > 3 and kind_of(match[1].lower()) in DISTINCTIVE)
    )


def _follows_initials(value: str) -> bool:
    """One initial could as well number a list."""
    kind = kind_of(value.rpartition(".")[2].strip())
    return kind is SURNAME or (
        value.count(".") > 1 and kind is not OTHER and not value.startswith(("U.S.", "U.K."))
    )


def _is_initial_and_surname(value: str) -> bool:
    """As in `jsmith` and `j.okonjo`."""
    word = value.rstrip("0123456789")
    if word[1] == ".":
        return kind_of(word[2:]) in (SURNAME, MAYBE_SURNAME, UNKNOWN)
    return kind_of(word) is UNKNOWN and word[1:] in lexicon().surnames


def _is_dotted_name(value: str) -> bool:
    first, last = value.lower().split(".")
    return kind_of(last) is SURNAME and len(last) > 3 and kind_of(first) in (GIVEN, LINK)


RULES = [
    Rule(
        USERNAME,
        r"(?<![A-Za-z0-9])[A-Za-z]{2,20}+[._][A-Za-z]{2,20}+[._]?\d{2,8}(?![A-Za-z0-9])",
        near=r"[a-z]{2}[._][a-z]{2,20}[._]?\d\d",
        reach=46,
        valid=is_handle,
    ),
    Rule(
        USERNAME,
        r"(?<![\w./-])[A-Za-z]{1,20}+\.[A-Za-z]{4,20}+(?![\w(/@]|\.\w)",
        near=r"(^|[ \"'@:=(])[a-z]{1,12}\.[a-z]{4}",
        reach=18,
        valid=_is_dotted_name,
    ),
    Rule(
        PERSON,
        r"(?<![\w.])(?:[A-Z]\. ?){1,3}(?:[A-Z][a-z]{2,24})(?![\w(])",
        near=r"(?-i:\b[A-Z]\. ?[A-Z][a-z])",
        reach=12,
        valid=_follows_initials,
    ),
    Rule(
        USERNAME,
        r"[a-z][a-z.]{4,24}\d{0,4}(?<!\.)(?![\w(/@=-]|\.\w)",
        after=r"\b((user|login|owner|author|assignee)(:? |=)|(opened|created|reported|approved|assigned) (by|to) )",
        valid=_is_initial_and_surname,
    ),
    Rule(
        USERNAME,
        r"(?: is|:)? [`*]{0,2}(?P<value>\w[\w.]{3,48}\w)",
        after=r"\b(user|customer|account) id",
        valid=may_be_handle,
    ),
    Names(),
]
