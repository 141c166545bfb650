"""Cards, bank accounts, phones, national ids and IPv4 addresses.

A number is removed for its shape only where that is distinctive. Plain digits need a cue, because an
order number looks no different.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from presidio_analyzer.predefined_recognizers import IbanRecognizer
from presidio_analyzer.predefined_recognizers.generic.iban_patterns import regex_per_country

from casemill.privacy.recognizers.base import Recognizer, Rule
from casemill.privacy.spans import ACCOUNT, CARD, IBAN, IP, NATIONAL_ID, PHONE, SSN, Span

_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_NOT_DIGITS = bytes(code for code in range(256) if code not in b"0123456789")
_DATE = re.compile(r"(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)\d\d)(?!\d)")
_REFERENCE = (
    r"order|tracking|invoice|ticket|booking|confirmation|reservation|reference|transaction|serial"
    r"|shipment|parcel"
    r"|imei|isbn|sku|upc|ean|case|claim|policy|part|timestamp|订单|单号|运单|快递|流水|编号|序列号"
    r"|发票|工单|交易"
)
_AFTER_REFERENCE = re.compile(
    rf"(?:{_REFERENCE})s?(?:[ _-]?(?:number|num|no|id|code|is|was)|[号码是为]){{0,3}}[\s\W]{{0,8}}\Z"
)
_IN_A_CODE = re.compile(r"(?:\d[A-Za-z]{1,8}|(?<![A-Z])(?!TEL|SSN|ID|CC)[A-Z]{1,6}-?|[0-9a-f]{4}-|[$€£¥])\Z")
_CODE_GOES_ON = re.compile(r"[A-Za-z]{1,8}\d|-[0-9a-f]{4}")
_VERSION = re.compile(
    r"(?:(?i:\bv|version|ver\.|firmware|build|release|section|版本号?)(?: is| to|[是为])?\W{0,4}"
    r"|(?i:(?:up|down)grad\w+ (?:from [\d.]+ )?(?:from|to) )|[A-Z][a-z]+/|==)\Z"
)
_EXTENSION = r"(?: ?(?:x|ext\.?) ?\d{1,5})?"
_START, _END = r"(?<!\d)(?<!\d[.-])", r"(?![.-]?\d)"


def digits_of(value: str) -> str:
    if value.isascii():
        return value.encode().translate(None, _NOT_DIGITS).decode()
    return "".join(filter(str.isdecimal, value))


def passes_luhn(value: str) -> bool:
    digits = digits_of(value).encode()
    return (sum(digits[::-2]) + sum(digits[-2::-2].translate(_DOUBLED)) - ord("0") * len(digits)) % 10 == 0


def is_phone(value: str) -> bool:
    return 7 <= len(digits_of(value.partition("x")[0])) <= 15 and not _DATE.match(value)


def _is_public_shape(value: str) -> bool:
    """An IPv4 address that could be somebody's: not loopback, a mask or `0.0.0.0`."""
    parts = [int(part) for part in value.split(".")]
    return max(parts) < 256 and parts[0] not in (0, 127, 255)


class _Shape(NamedTuple):
    entity: str
    digits: int
    """The fewest that it can have."""
    pattern: re.Pattern[str]
    valid: Callable[[str], object]


def _shape(entity: str, digits: int, pattern: str, valid: Callable[[str], object] = bool) -> _Shape:
    return _Shape(entity, digits, re.compile(f"{_START}(?:{pattern}){_END}", re.ASCII), valid)


_BORN = r"(?:18|19|20)\d\d ?(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
_SHAPES = (
    _shape(NATIONAL_ID, 17, rf"[1-8]\d{{5}}[ -]?{_BORN}[ -]?\d{{3}}[\dXx]"),
    _shape(
        CARD,
        13,
        r"[3-6]\d{13,18}|4\d{12}|2[2-7]\d{14}|(?:1800|2131)\d{11}|[2-6]\d{3}[ -]\d{6}[ -]\d{4,5}",
        passes_luhn,
    ),
    _shape(CARD, 16, r"[2-6]\d{3}([ .-])\d{4}\1\d{4}\1\d{4}\1\d{3}", passes_luhn),
    _shape(
        CARD, 15, r"(?:(?<!\d{4} )|(?<=(?:\d{4} ){4}))[2-6]\d{3}([ .-])\d{4}\1\d{4}\1\d{3,4}", passes_luhn
    ),
    _shape(SSN, 9, r"(?!000)\d{3}([ -])\d\d\1\d{4}"),
    _shape(IP, 4, r"\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}", _is_public_shape),
    _shape(
        PHONE,
        10,
        rf"(?:(?:\+?1|001)[ .-]?)?(?:\(\d{{3}}\) ?\d{{3}}[ .-]?|\d{{3}}[.-]\d{{3}}[.-]"
        rf"|[2-9]\d\d \d{{3}}[ -])\d{{4}}{_EXTENSION}"
        r"|(?:(?:\+|00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}|07\d{9}"
        r"|8 ?\(?[3489]\d\d\)? ?\d{3}-\d\d-\d\d",
    ),
    _shape(
        PHONE,
        8,
        r"(?:\+(?<![\w)]\+)[1-9]|\(\+[1-9]\d{0,2}\))(?!\d*\.\d+(?![.\d]))(?:[ .-]?\(\d{1,4}\)|[ .-]?\d){7,14}"
        r"|(?<!\d )(?:0[1-9]\d{0,3}[ .-]|\(0\d{1,4}\) ?|00[1-9]\d{0,2}[ -])\d{2,8}(?:[ .-]\d{2,6}){0,3}",
        lambda value: is_phone(value) and len(digits_of(value)) >= (8 if "+" in value else 10),
    ),
)
_GOES_ON = re.compile(r" ?[xX]| ?ext")
_CLUSTER = re.compile(r"[\d+(][\d ().+-]{6,}+", re.ASCII)


class Shapes(Recognizer):
    """Numbers that need no cue."""

    def __init__(self) -> None:
        entities = {shape.entity for shape in _SHAPES}
        super().__init__(*entities, trigger=r"\d[\d ().+-]{6,}([^\d ().+-]|$)")

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for cluster in _clusters(text, hits):
            digits = len(digits_of(cluster[0]))
            if (digits < 8 and cluster[0].count(".") < 3) or (digits <= 10 and _DATE.match(cluster[0])):
                continue
            start = cluster.start()
            end = start + len(cluster[0].rstrip(" (.+-"))
            # A little further, for an extension or a check letter.
            limit = end + (12 if _GOES_ON.match(text, end) else 0)
            for entity, fewest, pattern, valid in _SHAPES:
                if digits < fewest or (entity == IP and "." not in cluster[0]):
                    continue
                for match in pattern.finditer(text, start, limit):
                    if (
                        match.start() < end
                        and valid(match[0])
                        and not _is_something_else(text, match, entity)
                    ):
                        yield Span(*match.span(), entity)
                        if match.end() >= end and match.start() == start:
                            digits = 0  # Nothing is left for the other shapes.


def _clusters(text: str, hits: Sequence[int]) -> Iterator[re.Match[str]]:
    """A hit is at a cluster's end, or one character past it."""
    done = 0
    for hit in hits:
        start = done + len(text[done : hit - 1].rstrip("0123456789 ().+-"))
        if cluster := _CLUSTER.search(text, start, hit):
            done = cluster.end()
            yield cluster


def reference_before(text: str, start: int) -> str | None:
    """The words that make the number after them an order's, a parcel's or the like."""
    match = _AFTER_REFERENCE.search(text[max(0, start - 32) : start].lower())
    return match[0] if match else None


def _is_something_else(text: str, match: re.Match[str], entity: str) -> bool:
    if entity == PHONE and not match[0].isdigit() and match[0][0] != "0":
        return False
    before = text[max(0, match.start() - 32) : match.start()]
    if entity == IP:
        return bool(_VERSION.search(before))
    return bool(
        (before[-1:] != " " and _IN_A_CODE.search(before[-9:]))
        or _CODE_GOES_ON.match(text, match.end())
        or reference_before(text, match.start())
    )


class Ibans(Rule):
    def __init__(self) -> None:
        pattern = (
            r"(?<![A-Za-z0-9])[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|(?:[ -][A-Za-z0-9]{4}){2,7}"
            r"(?:[ -][A-Za-z0-9]{1,3})?)(?![A-Za-z0-9])"
        )
        super().__init__(IBAN, pattern, near=r"\b[a-z]{2}\d\d[ -]?[a-z0-9]{4}[ -]?[a-z0-9]{4}", reach=14)
        self._presidio = IbanRecognizer()

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for match in self.matches(text, hits):
            value = match[0]
            # Short words that follow look like further groups.
            while len(value) >= 15 and not self._is_valid(value.upper()):
                value = value.rpartition(" ")[0]
            if len(value) >= 15:
                yield Span(match.start(), match.start() + len(value), IBAN)

    def _is_valid(self, value: str) -> bool:
        return value[:2] in regex_per_country and self._presidio.validate_result(value) is True


PHONE_DIGITS = (
    rf"(?P<value>\+?\(?\d(?:[ .-]?\(\d{{1,4}}\)|\)?[ .-]?\d){{5,16}}{_EXTENSION})(?![\d:]|,\d{{3}}\b)"
)
_FILLER = (
    r"(?=\D{0,100}+\d)(?:[\s:#=?*(,.'\"\\-]{0,6}+(?i:number|num|no|is|was|s|me|us|him|her|them|back|at|on|to|my|the"
    r"|new|now|it|phone|cell|es|est|ist"
    r"|mobile|registered|here|be|should|changed|has|for|this|that|id|card|directly|please|anytime"
    r"|instead)\b){0,6}[\s:#=?*,.'\"\\-]{0,8}+"
)
_DOCUMENT = (
    r"(?P<value>(?=[A-Za-z -]{0,6}\d)[A-Za-z]{0,5}[ -]?\d(?:[A-Z\d]|[ .-](?=\d)){4,22}(?: [A-D]\b)?)(?!\w)"
)
_DIGIT_WORD = "(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double)"


def _is_document(value: str) -> bool:
    return len(value) >= 6 and not _DATE.match(value)


RULES = [
    Ibans(),
    Rule(
        IBAN,
        rf"{_FILLER}(?P<value>[A-Z]{{2}}\d\d(?: ?[A-Z\d]{{4}}){{2,7}}(?: ?\d{{1,3}})?)",
        after=r"\biban\b",
    ),
    Rule(
        SSN,
        rf"{_FILLER}(?P<value>\d{{3}}[ .-]?\d\d[ .-]?\d{{4}})(?!\d)",
        after=r"\b(ssn|social( security)?|itin)\b",
    ),
    Rule(
        SSN,
        r"(?: (?:is|are|number|ends|ending|in|with|last|four|4|digits)\b){1,5}:? (?P<value>\d{4})(?![\w-]| \d)",
        after=r"\b(ssn|social security)\b",
    ),
    Rule(
        CARD,
        rf"{_FILLER}(?P<value>\d{{12,19}}|\d{{4}}(?:[ -]\d{{4,6}}){{2,3}})(?!\d)",
        after=r"\b(card|cc|visa|mastercard|amex|maestro)\b",
    ),
    Rule(
        NATIONAL_ID,
        _FILLER + _DOCUMENT,
        after=r"\b(passport|driv(er'?s?|ing) licen[sc]e|licen[sc]e (number|no)|national "
        r"(insurance|id|identity)|(tax|taxpayer|government) id"
        r"|id card|nhs|nino|aadhaar|medicare|social insurance|(?-i:SIN)|cpf|dni|nric|hkid|mrn|medical record|medicaid"
        r"|(insurance|patient|student) (id|number)|(licen[sc]e|number) plate)\b",
        valid=_is_document,
    ),
    Rule(
        NATIONAL_ID,
        r"\b[A-CEGHJ-TW-Z]{2}(?: \d\d \d\d \d\d |\d{6})[A-D]\b",
        near=r"\b[a-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]\b",
        reach=13,
    ),
    Rule(
        ACCOUNT,
        rf"{_FILLER}(?P<value>\d(?:[ -]?\d){{5,19}})(?!\w)",
        after=r"\b((bank|checking|savings) account|acc(ount)? (number|no)|acct|a/c|routing|sort code)\b|\b"
        r"(sort code|routing)[^a-z]{6,16}(and )?account\b",
        valid=_is_document,
    ),
    Rule(
        PHONE,
        _FILLER + PHONE_DIGITS,
        after=r"\b((tele|cell)?phone|tel|mobile|cell|fax|landline|whatsapp|sms|desk|call(ed|ing|back)?"
        r"|ring|dial|text(ed)?"
        r"|messages?|answering|reach(ed|able)?|contact(ed)?|(my|her|his|new|home|work|best) number)\b",
        valid=is_phone,
    ),
    Rule(
        PHONE,
        rf"{_START}{PHONE_DIGITS}(?i:[ -]\(?(?:office|fax|mobile|cell|home|work)\b| is my (?:\w+ )?"
        r"(?:cell|mobile|phone|number))",
        near=r"\d[ -]\(?(office|fax|mobile|cell|home|work|is my)\b",
        reach=36,
        valid=is_phone,
    ),
    Rule(
        PHONE,
        rf"(?i:\b(?!one,? two,? three,? four,? five){_DIGIT_WORD}(?:[ ,-]{{1,2}}{_DIGIT_WORD}){{6,19}}\b)",
        near=rf"\b({_DIGIT_WORD}[ ,-]+){{3}}",
        reach=24,
        valid=lambda value: "two three four five six" not in value.replace(",", ""),
    ),
    Shapes(),
]
