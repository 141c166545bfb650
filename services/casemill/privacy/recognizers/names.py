"""Names in Latin script, and account names that are made of one."""

import re
from collections.abc import Sequence

from casemill.privacy.lexicon import lexicon, listed
from casemill.privacy.name_words import (
    DISTINCTIVE,
    GIVEN,
    LETTERS,
    LINK,
    MAYBE_GIVEN,
    MAYBE_SURNAME,
    OTHER,
    SURNAME,
    UNKNOWN,
    kind_of,
)
from casemill.privacy.recognizers.base import Recognizer, Rule
from casemill.privacy.spans import PERSON, USERNAME, Span
from casemill.privacy.tagger.tagging import tagger


class Names(Recognizer):
    def __init__(self) -> None:
        super().__init__(PERSON)
        self._tagger = tagger()

    def spans(self, text: str, hits: Sequence[int]) -> list[Span]:
        return self._tagger.names(text)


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


def _is_initial_and_surname(value: str) -> bool:
    """As in `jsmith` and `j.okonjo`."""
    word = value.rstrip("0123456789")
    if word[1] == ".":
        return kind_of(word[2:]) in (SURNAME, MAYBE_SURNAME, UNKNOWN)
    return kind_of(word) is UNKNOWN and word[1:] in lexicon().surnames


def _is_dotted_name(value: str) -> bool:
    first, last = value.lower().split(".")
    return kind_of(last) is SURNAME and len(last) > 3 and kind_of(first) in (GIVEN, LINK)


_NEVER = "|".join(sorted(listed("never_names")))
_NAME_WORD = (
    rf"(?!(?i:{_NEVER})\b)[A-ZÀ-Þ][{LETTERS}]{{1,24}}+(?:['-][A-Z][{LETTERS}]{{1,24}}+)?(?![\w(=]|[./@]\w)"
)

RULES = [
    # These leave no doubt, even where the tagger has some: `Mr. Baker`, `my name is Season`.
    Rule(
        PERSON,
        rf"{_NAME_WORD}(?: {_NAME_WORD})?",
        after=r"\b(mr|mrs|prof)\b\.? |\b(ms|mx|dr)\. |\bunder the name (of )?"
        r"|\b(my|her|his|first|last|full|given|family|maiden|middle|sur) ?name( is|'s| was|:) ",
        valid=lambda name: name.lower() not in ("pepper", "martens"),
    ),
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
