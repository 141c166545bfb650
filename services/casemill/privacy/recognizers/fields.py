"""Values that their key gives away: in JSON at any depth of escaping, YAML, XML, code and query strings."""

import re
from collections.abc import Iterator, Sequence

from casemill.privacy.recognizers.base import Recognizer
from casemill.privacy.recognizers.field_keys import ENTITIES, KEY_ENDINGS, entity_under, fields_of, in_record
from casemill.privacy.spans import BIRTH_DATE, HAN, Span

_CHINESE_KEY = (
    r"""(姓名|[收联持][件货系卡]人|乘客|[用]?户名|名字|客户|微信号?|QQ号|(会员|客户)卡?编?号|生日|出生日期"""
    r"""|电话|手机号?|号码|身份证号?|[证护][件照]号|卡号|[地住]址|邮编|密[码钥])\\*["'] ?:"""
)
_KEY_REVERSED = re.compile(
    rf"""[:=>] ?(?:["']\\*+)?((?i:di)?[{HAN}]{{1,6}}(?i:qq)?|[A-Za-z0-9_.-]{{1,40}})(.?)"""
)
_NAMED_REVERSED = re.compile(r"""[^,]*+,["']\\*+([\w .-]{1,40})["']""")
_DATE_PARTS = re.compile(r"""\s{0,4}\{(?:[\s\\"',]*+(?:year|month|day)[\s\\"':]*+\d{1,4}){2,3}""")
_BRACE = re.compile("[{}]")
_QUOTED_KEY = re.compile(r"""["'](\w++)\\*+["'] ?:""")
_DIGITS = re.compile(r"\d+")
_OPENING = re.compile(r"""(?:\s{0,40}+(\[)\s{0,40}+| {0,4}+)(\\*+["'])?""")
_NEXT_ITEM = re.compile(r"""\s{0,40}+,\s{0,40}+(\\*+["'])""")
_ENDS_A_VALUE = rf"""\s"'`\\\x1a,;&<>}}\]{HAN}。、"""
# A closing bracket or a full stop at the end belongs to the surrounding text.
_BARE = re.compile(rf"(?:[^{_ENDS_A_VALUE}]|&(?!\w+=)){{1,512}}+(?<![.)])|[^{_ENDS_A_VALUE}.)]{{1,512}}+")
_ELEMENT = re.compile(r'[^<>"\\\n]{1,300}+(?=</)')
_QUOTES = {quote: re.compile(rf"(?<!\\)(\\*+){quote}") for quote in "\"'"}
_MAX_VALUE = 4096


class Fields(Recognizer):
    def __init__(self, *, chinese: bool = False) -> None:
        trigger = rf"""({KEY_ENDINGS})s?_?\d?(\\*["'])? ?[:=>]"""
        super().__init__(*ENTITIES, trigger=_CHINESE_KEY if chinese else trigger, chinese=chinese)

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for hit in hits:
            key = _KEY_REVERSED.match(text[max(0, hit - 80) : hit][::-1])
            if key and (text[hit - 1] != ">" or key[2] == "<") and fields_of(name := key[1][::-1]):
                if name.lower() == "name" and text[hit - 2] in "\"'":
                    name = in_record(name, _object_around(text, hit))
                yield from _under(name, text, hit)


class NamedValues(Recognizer):
    """A key that is itself a value, as in `{"field": "dob", "value": "1990-04-05"}`."""

    def __init__(self) -> None:
        super().__init__(*ENTITIES, trigger=r"""["'],\s*\\*["'](new_?)?(value|answer)\\*["'] ?:""")

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for hit in hits:
            if named := _NAMED_REVERSED.match(text[max(0, hit - 160) : hit][::-1]):
                yield from _under(named[1][::-1].replace(" ", "_"), text, hit)


def _object_around(text: str, position: int) -> str:
    """The nearest part of a JSON object, without the objects inside it."""
    before, after = text[max(0, position - 200) : position], text[position : position + 200]
    return " ".join(_QUOTED_KEY.findall(_BRACE.split(before)[-1] + _BRACE.split(after)[0]))


def _under(key: str, text: str, position: int) -> Iterator[Span]:
    for start, end, quoted in _values(text, position):
        if entity := entity_under(key, text[start:end], quoted=quoted):
            yield Span(start, end, entity)
    if (parts := _DATE_PARTS.match(text, position)) and fields_of(key)[:1] == fields_of("dob"):
        yield from (Span(*part.span(), BIRTH_DATE) for part in _DIGITS.finditer(text, *parts.span()))


def _values(text: str, position: int) -> Iterator[tuple[int, int, bool]]:
    """The value that starts here, or each string of the list that does, and whether it has quotes."""
    if text[position - 1] == ">":
        if element := _ELEMENT.match(text, position):
            yield *element.span(), True
        return
    opening = _OPENING.match(text, position)
    assert opening
    quote, start = opening[2], opening.end()
    if not quote and (bare := _BARE.match(text, start)):
        yield *bare.span(), False
    while quote and (end := _closing(text, start, quote)) is not None:
        yield start, end, True
        following = _NEXT_ITEM.match(text, end + len(quote)) if opening[1] else None
        if not following:
            return
        quote, start = following[1], following.end()


def _closing(text: str, start: int, quote: str) -> int | None:
    """Where the string ends. A quote that is escaped more deeply is part of it."""
    size = len(quote)
    for match in _QUOTES[quote[-1]].finditer(text, start, start + _MAX_VALUE):
        backslashes = len(match[1])
        if backslashes % (2 * size) == size - 1:
            end = match.end() - size
            return end if quote[-1] == '"' or '"' not in text[start:end] else None
        if (backslashes + 1) % size:
            return None
    return None
