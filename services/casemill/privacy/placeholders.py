"""What stands in for a removed value: `<TYPE_1a2b3c4d>`, where the digits are a keyed hash of it."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from casemill.lib.key import Key
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.privacy import spans
from casemill.privacy.dates import iso_date
from casemill.privacy.spans import Span

MASK = "\x1a"
"""What recognizers see in place of each character of a placeholder."""

_PIECES = {
    spans.PERSON: re.compile(r"[^\s,.+]++"),
    spans.ADDRESS: re.compile(r"[^\s,][^,\n]*(?<!\s)"),
}
_NUMBERS = {spans.CUSTOMER, spans.CARD, spans.IBAN, spans.ACCOUNT, spans.SSN, spans.NATIONAL_ID, spans.PHONE}
_OF_A_COUNTRY = re.compile("[A-Z]{2}_")
_MOST_NAMES = 4
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def type_name(entity: str) -> str:
    """Any name for an entity, such as `Employee id`, as a placeholder can hold it."""
    plain = unicodedata.normalize("NFKD", entity).encode("ascii", "ignore").decode()
    name = _NOT_ALPHANUMERIC.sub("_", plain).strip("_").upper()
    return (name if name[:1].isalpha() else f"CUSTOM_{name}")[:40].rstrip("_")


@cache
def is_number(type_: str) -> bool:
    """Whether separators do not count in its values. Presidio names a country's ids like `DE_TAX_ID`."""
    return type_ in _NUMBERS or (type_ != spans.IP and bool(_OF_A_COUNTRY.match(type_)))


def masked(text: str) -> str:
    return PLACEHOLDER.sub(lambda match: MASK * len(match[0]), text) if "<" in text else text


def fold(value: str) -> str:
    """A value's letters and digits, in lower case."""
    return (value if value.isalnum() else _NOT_ALPHANUMERIC.sub("", value)).lower()


def pieces(text: str, found: list[Span]) -> Iterator[tuple[int, int, str]]:
    """The parts of each value that get a placeholder of their own: a name's words and an address's lines.

    A model that read "Mia Li" can then still fill in `first_name` and `last_name` as the recording did.
    """
    for span in found:
        start, end, type_ = span
        if type_ in _PIECES and not text[start:end].isalpha():
            for match in _PIECES[type_].finditer(text, start, end):
                yield match.start(), match.end(), type_
        else:
            yield span


def placeholder(key: Key, type_: str, value: str) -> str:
    """The same for every spelling of a value: letter case and a number's separators do not count."""
    if not value.isascii():
        value = unicodedata.normalize("NFC", value)
    if is_number(type_):
        # Ten digits are the same with or without a country code.
        value = fold(value)[-10:] if type_ == spans.PHONE else fold(value)
    elif type_ == spans.BIRTH_DATE:
        value = iso_date(value)
    elif type_ not in (spans.PASSWORD, spans.SECRET):
        value = value.lower()
    return f"<{type_}_{key.digest('placeholder', value)[:8]}>"


def stand_ins(key: Key, phrase: str) -> list[str]:
    """What a text may hold in the place of a phrase, if only its surroundings showed it to be personal."""
    if PLACEHOLDER.fullmatch(phrase):
        return [phrase[phrase.rindex("_") :]]  # elsewhere the same value may have been given another type
    if PLACEHOLDER.search(phrase):
        return []
    whole = (placeholder(key, type_, phrase) for type_ in (spans.USERNAME, spans.PHONE, spans.ACCOUNT))
    found = [each[each.rindex("_") :] for each in whole]
    if 1 < len(words := phrase.split()) <= _MOST_NAMES:
        found.append(" ".join(placeholder(key, spans.PERSON, word) for word in words))
    return list(dict.fromkeys(found if any(map(str.isdigit, phrase)) else (found[0], *found[3:])))
