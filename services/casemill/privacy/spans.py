"""Where a personal value is, and of what type."""

from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

PERSON = "PERSON"
USERNAME = "USERNAME"
EMAIL = "EMAIL_ADDRESS"
PHONE = "PHONE_NUMBER"
ADDRESS = "STREET_ADDRESS"
BIRTH_DATE = "BIRTH_DATE"
CARD = "CREDIT_CARD"
IBAN = "IBAN_CODE"
ACCOUNT = "BANK_ACCOUNT"
SSN = "US_SSN"
NATIONAL_ID = "NATIONAL_ID"
CUSTOMER = "CUSTOMER_NUMBER"
IP = "IP_ADDRESS"
PASSWORD = "PASSWORD"
SECRET = "SECRET"
DENIED = "DENIED"
ENCODED = "ENCODED_TEXT"

HAN = "\u3400-\u4dbf\u4e00-\u9fff"
"""Chinese characters, for use in a character class."""
UNSPACED = f"{HAN}\u0e00-\u0e7f\u3040-\u30ff\uac00-\ud7a3"
"""With Thai, kana and Hangul: the scripts in which no space sets a name or a number apart."""

BY_CONTEXT = frozenset({PERSON, USERNAME, CUSTOMER})
"""The types that no shape gives away, so that later rules find more of them in text that is already stored."""


class Span(NamedTuple):
    """Offsets count code points, and `end` is exclusive."""

    start: int
    end: int
    type: str


def merge(spans: Iterable[Span]) -> list[Span]:
    """Sorted and disjoint. Overlapping spans become one, of the longer's type; the earlier wins a tie."""
    merged: list[Span] = []
    for span in sorted(spans, key=itemgetter(0)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > (last := merged[-1]).end:
            longer = span if span.end - span.start > last.end - last.start else last
            merged[-1] = Span(last.start, span.end, longer.type)
    return merged


class Unredactable(Exception):
    """This text cannot be redacted, now or on another try. The message says why, without quoting it."""
