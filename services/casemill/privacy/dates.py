"""Dates as people write them. Only a date of birth is ever removed."""

import re
from contextlib import suppress
from datetime import date, datetime

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_HAN_NUMBER = "[〇零一二三四五六七八九十]"

FULL_DATE = (
    rf"(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\d\d?[-/. ]{_YEAR}|\d\d?[-/.]\d\d?[-/.]\d\d"
    rf"|{_MONTH} (?:the )?{_DAY},? {_YEAR}|{_DAY}(?: of)?[ -]?{_MONTH},?[ -]?{_YEAR}|{_YEAR}[01]\d[0-3]\d"
    rf"|(?:\d\d){{1,2}} ?年 ?\d\d? ?月 ?\d\d?(?: ?[日号])?"
    rf"|{_HAN_NUMBER}{{2,4}}年{_HAN_NUMBER}{{1,2}}月{_HAN_NUMBER}{{1,3}}[日号])(?!\d)"
)
ANY_DATE = (
    rf"(?:{FULL_DATE}|(?:{_MONTH},? {_YEAR}|{_MONTH} {_DAY}|{_DAY}(?: of)? {_MONTH}(?<!\.)|\d\d?/\d\d?"
    rf"|\d{{2,4}}年\d\d?月|\d\d?月\d\d?[日号]?)(?!\d))"
)
_PLAIN = re.compile(
    rf"(?P<year>{_YEAR})-(?P<month>\d\d)-(?P<day>\d\d)|(?P<us_month>\d\d?)/(?P<us_day>\d\d?)/(?P<us_year>{_YEAR})"
)


def iso_date(text: str) -> str:
    """One spelling for a date, so that a tool's `1990-04-05` matches a user's `April 5, 1990`."""
    if match := _PLAIN.fullmatch(text):  # the usual forms, for which the parser is too slow
        with suppress(ValueError):
            year, month, day = (match[name] or match[f"us_{name}"] for name in ("year", "month", "day"))
            return date(int(year), int(month), int(day)).isoformat()
    from dateutil import parser

    plain = re.sub(r"[日号]|\bthe\b", "", re.sub(r" ?[年月] ?", "-", text)).strip("- ")
    try:
        return parser.parse(plain, default=datetime.min, ignoretz=True).date().isoformat()  # noqa: DTZ901
    except (ValueError, OverflowError):
        return text.lower()
