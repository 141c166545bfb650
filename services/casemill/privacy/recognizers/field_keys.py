"""Which keys give which values away."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from casemill.privacy import spans
from casemill.privacy.lexicon import lexicon
from casemill.privacy.name_words import Kind, is_rare_surname, kind_of
from casemill.privacy.recognizers.chinese_names import is_chinese_name
from casemill.privacy.recognizers.contact import is_account_name
from casemill.privacy.recognizers.customers import PROGRAMMES, is_customer_number
from casemill.privacy.recognizers.handles import APPS, is_handle_in_an_app
from casemill.privacy.recognizers.names import is_handle, may_be_handle
from casemill.privacy.recognizers.numbers import digits_of, is_phone
from casemill.privacy.recognizers.secrets import is_literal, is_password, is_token
from casemill.privacy.spans import HAN

Check = Callable[[str], object]


def _is_any_name(value: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d_](?:[^\W\d_]|[ .,'·+-]){0,60}", value))


def _is_bare_name(value: str) -> bool:
    """Not a variable or a type, as in `first_name=first_name` and `last_name: str`."""
    return (
        _is_any_name(value) and "." not in value and not value.isupper() and kind_of(value) is not Kind.OTHER
    )


def _is_likely_name(value: str) -> bool:
    """For keys such as `name` and `customer`, which may as well hold a product or a company."""
    if not _is_any_name(value):
        return False
    if re.match(f"[{HAN}]", value):
        return is_chinese_name(value)
    words = re.findall(r"[^ ,+]+", value)
    kinds = [kind_of(word) for word in words]
    if not 0 < len(words) <= 4 or value.lower() in lexicon().things:
        return False
    if Kind.OTHER in kinds:
        return len(words) == 2 and is_rare_surname(*words)
    return Kind.GIVEN in kinds or len(words) > 1 or value.lower() in lexicon().given_words


def _is_full_name(value: str) -> bool:
    """Not `Front Desk` or `os.path.join`."""
    if not _is_any_name(value) or (" " not in value and value.count(".") > 1):
        return False
    words = value.lower().split()
    return words[0] in lexicon().given_words or not lexicon().ordinary.issuperset(words)


def _is_name_part(value: str) -> bool:
    return _is_likely_name(value) or (
        value.istitle() and kind_of(value) in (Kind.SURNAME, Kind.MAYBE_SURNAME, Kind.UNKNOWN)
    )


def _is_address(value: str) -> bool:
    is_network = re.match(r"0x|[\w+]+://|[\w.:\[\]@/-]+$", value, re.ASCII)
    return not is_network and len(value) < 300 and bool(re.search(rf"\d|[{HAN}]{{6}}", value))


def _has_digits(fewest: int) -> Check:
    return lambda value: (
        len(value) <= 42 and len(digits_of(value)) >= fewest and value.count(" ") <= len(value) // 3
    )


class _Field(NamedTuple):
    entity: str
    key: str
    """Matches the end of the key, written in snake case."""
    quoted: Check
    bare: Check | None = None
    """Judges a value without quotes. Without it, such a value is left to the other recognizers."""


_PEOPLE = (
    "customer|passenger|patient|guest|recipient|receiver|sender|contact|holder|cardholder|owner|author"
    "|assignee|employee|applicant|beneficiary|payee|payer|buyer|traveller|traveler|driver|client|member"
    "|person|spouse|manager|attendee"
)
_APPS, _PROGRAMMES = (re.sub(r" \?|\[ -\]\?| ", "_?", words) for words in (APPS, PROGRAMMES))
_FIELDS = (
    _Field(
        spans.PERSON,
        r"(first|last|middle|given|family|maiden|legal|real|nick|sur|fore|[fl])_?name|name_on_card"
        r"|(passenger|patient|guest|holder|cardholder)_?name|姓名",
        _is_any_name,
        _is_bare_name,
    ),
    _Field(
        spans.PERSON,
        rf"(full|{_PEOPLE})_?name|收件人|收货人|联系人|持卡人|乘客|户名",
        _is_full_name,
    ),
    _Field(
        spans.PERSON,
        r"^name|(display|user|account)_?name|名字|客户",
        _is_likely_name,
        lambda value: "+" in value and _is_likely_name(value),
    ),
    _Field(spans.PERSON, rf"({_PEOPLE}|user)s?|^first|^last|^given|^family", _is_name_part),
    _Field(
        spans.USERNAME,
        r"user_?name|screen_?name|login|handle|用户名",
        lambda value: " " not in value and is_account_name(value),
    ),
    _Field(
        spans.USERNAME,
        rf"({_APPS})(_?(user_?)?(id|handle|name|tag|account|number|num|no))?|(wx|tg|ig)_?(id|handle)"
        r"|(微信|qq)号?",
        is_handle_in_an_app,
        lambda value: "." not in value and "_id" not in value and is_handle_in_an_app(value),
    ),
    _Field(spans.USERNAME, rf"({_PEOPLE}|user)(_?id)?", may_be_handle, is_handle),
    _Field(
        spans.CUSTOMER,
        rf"({_PROGRAMMES})(_?(card|account))?_?(number|num|nbr|no|id|ref|reference|card|code)s?|client_?(number|no)"
        r"|(会员|客户)卡?(编?号|id)",
        is_customer_number,
        is_customer_number,
    ),
    _Field(
        spans.BIRTH_DATE,
        r"dob|birth_?(date|day)?|date_?of_?birth|born|生日|出生日期",
        _has_digits(4),
        lambda value: len(value) >= 8 and _has_digits(6)(value),
    ),
    _Field(
        spans.PHONE,
        r"((tele|cell|mobile)?phone|mobile|cell|tel|fax|msisdn|whatsapp|contact(?=_?n))s?"
        r"(_?(number|num|no))?s?|电话|手机号?|号码",
        is_phone,
        is_phone,
    ),
    _Field(spans.SSN, r"ssn|social_?security(_?number)?", _has_digits(4), _has_digits(9)),
    _Field(
        spans.NATIONAL_ID,
        r"(passport|national_?id|id_?card|tax_?id|drivers?_?licen[sc]e|nino|mrn|medical_?record"
        r"|licen[sc]e_?plate)(_?(number|num|no|id))?"
        r"|(id|licen[sc]e)_?(number|no)|身份证号?|证件号|护照号",
        _has_digits(5),
        _has_digits(6),
    ),
    _Field(
        spans.CARD,
        r"(card|cc)_?(number|num|no)?|pan|卡号",
        lambda value: re.fullmatch(r"[\d -]{12,23}", value),
        lambda value: re.fullmatch(r"\d{12,19}", value),
    ),
    _Field(spans.IBAN, "iban", _has_digits(8)),
    _Field(
        spans.ACCOUNT,
        r"(account|routing)_?(number|num|no)|bank_?account|sort_?code",
        _has_digits(6),
        _has_digits(6),
    ),
    _Field(
        spans.ADDRESS,
        r"street(_?(name|address))?_?\d?|addr(ess)?_?(line_?)?\d",
        lambda value: len(value) < 300,
    ),
    _Field(spans.ADDRESS, r"(?<!ip_)(?<!mac_)(?<!mail_)addr(ess)?|^line_?[12]|地址|住址", _is_address),
    _Field(
        spans.ADDRESS,
        r"zip(_?code)?|post(al)?_?code|邮编",
        lambda value: re.fullmatch(r"(?=.*\d)[A-Za-z\d -]{3,10}", value),
        lambda value: re.fullmatch(r"\d{4,6}", value),
    ),
    _Field(
        spans.PASSWORD,
        r"pass(word|wd|phrase|code)?|pwd?|pgpassword|密码",
        lambda value: not value.startswith("/") and value.count(" ") < 4 and value.lower() != "password",
        is_password,
    ),
    _Field(
        spans.PASSWORD,
        r"pin(_?code)?|cvv2?|cvc|otp|security_?code",
        lambda value: re.fullmatch(r"\d{3,8}", value),
        lambda value: re.fullmatch(r"\d{3,8}", value),
    ),
    _Field(
        spans.SECRET,
        r"(api|access|secret|private|auth|account|signing|encryption|license|subscription|app)_?key"
        r"|secret|credentials?|cookie|sessionid"
        r"|(?<!page_)(?<!next_)(?<!continuation_)(?<!pagination_)token|密钥",
        is_token,
        is_token,
    ),
)
KEY_ENDINGS = (
    f"name|card|{_PEOPLE}|user|first|last|given|family|login|handle|{APPS}|tag|ref|reference|nbr|id|dob|birth|date|day|born"
    "|phone|mobile|cell|tel|fax|msisdn|whatsapp|number|num|no|ssn|security|passport|licen[sc]e|cc|pan"
    "|nino|mrn|plate"
    "|iban|account|code|street|addr|address|line|zip|pass|password|passwd|passphrase|pwd?|pin|cvv|cvc"
    "|otp|key|secret|credential|cookie|token"
)
"""How the keys above can end. It is cheap to scan for, and leaves the rest to `fields_of`."""
_OF_A_PERSON = re.compile(r"(?:dob|birth\w{0,5}|email|ssn|gender)\b")
ENTITIES = sorted({field.entity for field in _FIELDS})


@lru_cache(maxsize=4096)
def fields_of(key: str) -> tuple[_Field, ...]:
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", key).lower()
    return tuple(field for field in _FIELDS if re.search(rf"(?<![a-z])(?:{field.key})$", snake))


def in_record(key: str, record: str) -> str:
    """Beside a key that only a person has, `name` is a person's."""
    return "full_name" if key.lower() == "name" and _OF_A_PERSON.search(record.lower()) else key


def entity_under(key: str, value: str, *, quoted: bool) -> str | None:
    """The type of personal data that this value is, going by its key."""
    for field in fields_of(key):
        check = field.quoted if quoted else field.bare
        if check and is_literal(value) and check(value):
            return field.entity
    return None
