"""E-mail addresses, IPv6 addresses, dates of birth and account names."""

import ipaddress
import re

from casemill.privacy.dates import ANY_DATE, FULL_DATE
from casemill.privacy.lexicon import lexicon
from casemill.privacy.recognizers.base import Rule
from casemill.privacy.spans import BIRTH_DATE, EMAIL, IP, USERNAME

_LETTER = "A-Za-z0-9\u00c0-\u024f"
_LOCAL = rf"[{_LETTER}](?<![{_LETTER}].)(?:[{_LETTER}_.+-]|'(?=[a-zA-Z])){{0,63}}+"
_NOT_A_MAILBOX = re.compile(r"^git@|\.(?:png|jpe?g|gif|svg|webp|js|css|json|service)$")
_AT = r"(?: ?[\[({](?i:at)[\])}] ?| (?i:at) | @ ?|@ )"
_DOT = r"(?: ?[\[({](?i:dot)[\])}] ?| (?i:dot) )"
_ENDING = r"(?i:com|org|net|edu|gov|io|co|cn|uk|de)\b"


def _is_ipv6(value: str) -> bool:
    try:
        ipaddress.IPv6Address(value)
    except ValueError:
        return False
    # Slices and scopes in code, such as `1::2` and `abc::def`, parse too.
    return bool(re.search(r"[0-9a-fA-F]{4}:", value) and re.search(r"\d", value))


def _is_spelt_out_mailbox(value: str) -> bool:
    """Not `find us at example.com`."""
    local, _, domain = value.lower().partition(" at ")
    return not domain or "dot" in value.lower() or (local not in lexicon().ordinary and "mail" in domain)


def is_account_name(value: str) -> bool:
    word = value.lower()
    return len(word) > 2 and word not in lexicon().ordinary and word not in {"admin", "postgres", "username"}


RULES = [
    Rule(
        EMAIL,
        rf"{_LOCAL}@(?:[{_LETTER}-]{{1,63}}+\.){{1,8}}[A-Za-z]{{2,24}}",
        near=r"[\w?.+-]@[a-z0-9?]",
        reach=66,
        valid=lambda value: not _NOT_A_MAILBOX.search(value),
    ),
    Rule(
        EMAIL,
        rf"{_LOCAL}(?:{_DOT}\w{{1,30}}){{0,2}}(?:{_AT}|@)(?:[\w-]{{1,40}}+(?:{_DOT}|\.)){{1,3}}{_ENDING}",
        near=r"[\[({](at|dot)[\])}]| dot (com|org|net|edu|gov|io|co|cn|uk|de)\b|( at | @ ?|@ )[a-z]*mail\.",
        reach=120,
        valid=_is_spelt_out_mailbox,
    ),
    Rule(
        IP,
        r"(?<![0-9A-Za-z])(?:[0-9a-fA-F]{1,4})?(?::[0-9a-fA-F]{0,4}){1,6}:[0-9a-fA-F]{1,4}"
        r"(?:(?:\.\d{1,3}){3})?(?!\w)",
        near=r"[0-9a-f]::[0-9a-f]|(:[0-9a-f]{1,4}){7}",
        reach=45,
        valid=_is_ipv6,
    ),
    Rule(
        BIRTH_DATE,
        rf"[^\d.!\x1a]{{0,30}}?(?P<value>{ANY_DATE})",
        after=r"\b(born|dob|d\.o\.b\.?|b-?day|birth ?date|date of birth)[^a-z]",
    ),
    Rule(BIRTH_DATE, FULL_DATE, after=r"(^|[ (])(?-i:b)\. "),
    Rule(BIRTH_DATE, rf"(?: is| was|'s|:)?(?: on)?(?: the)? (?P<value>{ANY_DATE})", after=r"\bbirthday"),
    Rule(
        USERNAME,
        r"""["'`]?@?(?P<value>[A-Za-z][\w.-]{1,40}\w)(?![\w@(])""",
        after=r"\b(user ?name|screen ?name|my (login|handle)) is:? ",
        valid=is_account_name,
    ),
    Rule(USERNAME, r"(?=[A-Za-z]+[\d_.]\w)[\w.-]{4,40}\w(?![\w@(=])", after=r"\buser ?name:? "),
]
