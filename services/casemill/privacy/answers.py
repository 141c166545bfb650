"""Values that only the question before them gives away: "Your date of birth?" "5 April 1990"."""

import re
from collections.abc import Callable, Iterator

from casemill.privacy import spans
from casemill.privacy.dates import FULL_DATE
from casemill.privacy.recognizers.chinese_names import is_chinese_name
from casemill.privacy.recognizers.customers import CHINESE_CUES, NUMBER, PROGRAMMES, is_customer_number
from casemill.privacy.recognizers.handles import APPS, is_handle_in_an_app
from casemill.privacy.recognizers.numbers import PHONE_DIGITS, is_phone
from casemill.privacy.recognizers.secrets import is_password
from casemill.privacy.spans import HAN, Span
from casemill.privacy.tagger.tagging import tagger

_LEAD = r"\A\W{0,3}(?i:(?:sure|yes|ok|okay|of course|it's|it is|its|that's|是|好的)\W{0,3}){0,3}"
_RECENT = re.compile(r"20[2-9]\d")


def _only(value: str) -> re.Pattern[str]:
    return re.compile(rf"{_LEAD}(?P<value>{value})[.。]?\s*\Z")


_BIRTH_ASKED = ("birth", "born", "dob", "出生", "生日")
_DATE = re.compile(rf"(?<!\d){FULL_DATE}")
_ASKED: list[tuple[str, str, re.Pattern[str], Callable[[str], bool]]] = [
    (
        spans.PHONE,
        r"phone|mobile|(?:contact|best|callback) number|电话|手机",
        re.compile(rf"{_LEAD}{PHONE_DIGITS}"),
        is_phone,
    ),
    (spans.SSN, "ssn|social security", _only(r"\d{9}|\d{4}"), bool),
    (spans.NATIONAL_ID, "passport|licen[sc]e number|身份证|护照", _only(r"[A-Z]{0,2}\d{6,17}[\dXx]"), bool),
    (
        spans.CUSTOMER,
        rf"(?s)\A(?!.*(?:order|booking|订单)).*"
        rf"(?:(?:{PROGRAMMES})(?: card| account)? (?:number|id|no)\b|{CHINESE_CUES})",
        re.compile(rf"{_LEAD}{NUMBER}(?! [a-z]+s\b)"),
        is_customer_number,
    ),
    (
        spans.USERNAME,
        rf"(?:your|[您你]的) ?(?:{APPS}|微信)",
        re.compile(rf"{_LEAD}@?(?P<value>[\w.#-]{{3,40}}(?<!\.))[.。]?\s*\Z", re.ASCII),
        is_handle_in_an_app,
    ),
    (spans.ADDRESS, "zip|post(?:al )?code|邮编", _only(r"\d{5,6}"), bool),
    (
        spans.PASSWORD,
        r"(?:your|new|current) (?:password|pin)|(?:verification|security) code|密码|验证码",
        _only(r"[!-~]{4,64}(?<!\.)"),
        is_password,
    ),
    (
        spans.PERSON,
        "姓名|称呼|名字|贵姓",
        re.compile(rf"{_LEAD}(?P<value>[{HAN}]{{2,4}})(?![{HAN}])"),
        is_chinese_name,
    ),
]
_QUESTIONS = [(type_, re.compile(question), answer, valid) for type_, question, answer, valid in _ASKED]
_NAME_ASKED = re.compile(r"your (?:\w+ ){0,3}name|name (?:is )?on the|who am i (?:speaking|talking)")
_NAME = re.compile(rf"{_LEAD}(?=[^\W\d_])")
_INTRODUCTION = "My name is "


def answered(question: str, answer: str) -> Iterator[Span]:
    """The question is in lower case."""
    if any(map(question.__contains__, _BIRTH_ASKED)):
        dates = (date for date in _DATE.finditer(answer) if not _RECENT.search(date[0]))
        yield from (Span(*date.span(), spans.BIRTH_DATE) for date in dates)
    # The answer is tried first: its start settles most cases, while the question has to be searched.
    for type_, asked, pattern, valid in _QUESTIONS:
        if (match := pattern.match(answer)) and asked.search(question) and valid(match["value"]):
            yield Span(*match.span("value"), type_)
    may_ask = "name" in question or "who am i" in question  # ten times as quick as the pattern
    if may_ask and _NAME_ASKED.search(question) and (lead := _NAME.match(answer)):
        names = tagger().names(_INTRODUCTION + answer[lead.end() :])
        if names and names[0].start == len(_INTRODUCTION):
            yield Span(lead.end(), lead.end() + names[0].end - names[0].start, spans.PERSON)
