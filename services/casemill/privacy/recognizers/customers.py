"""The number by which a business knows a member or a customer. Only a cue tells it from an order's."""

import re

from casemill.privacy.dates import FULL_DATE
from casemill.privacy.recognizers.base import Rule
from casemill.privacy.spans import CUSTOMER

PROGRAMMES = (
    "member|membership|customer|cust|loyalty|rewards?|subscriber|patron|policy ?holder|frequent[ -]?fl[yi]er|club ?card"
    "|skymiles|mileage ?plus|aadvantage|krisflyer|bonvoy|honors|flying blue|library card"
)
CHINESE_CUES = (
    "(?:会员|會員|客户|客戶|顾客|常旅客|常客|积分|積分|里程|贵宾|(?i:vip))(?:卡的?卡?|的)?(?:[编編账帐]?[号號][码碼]?|(?i:id)|代码)"
    "|用户编号|(?:^|[^账帐用商门])户号|(?:会员|积分|贵宾)(?:卡|,卡号)"
)
_KIND = r"(?:(?:card|account) )?(?:number|num|nbr|nr|no|id|ref|reference)\b|card\b|#"
_BETWEEN = (
    r"""(?:[\s:#=*,.'"`\\(-]{0,6}+(?i:number|no|is|was|s|it|its|be|should|would|here|now|the|my|new|reads"""
    r"|on file|on (?:the|my) \w{3,10}|(?:with|for|at) [a-z]{2,12}(?= is)|i think|i believe|ending in)\b){0,5}"
    r"""[\s:#=*,'"`\\(.-]{0,8}+"""
)
NUMBER = (
    r"(?P<value>(?:(?!(?:ID|NO|NR|NUM|REF|CARD|IS) )[A-Z]{1,4} (?=\d{3})|[A-Za-z]{1,8}[_/-])?"
    r"[A-Za-z]{0,24}+\d[A-Za-z0-9]{0,40}+"
    r"(?:[-/][A-Za-z0-9]{1,12}+|\.\d{3,}+|(?<!\d{6}) \d{2,6}+(?![\d.,/:-]?\d| (?:points|miles|days|times))){0,5})"
    r"(?![\w@%]|[.,:]\d)"
)
_NOT_ONE = re.compile(
    rf"(?=.*\D){FULL_DATE}|\d+(?:st|nd|rd|th|-?digits?)|(?:19|20)\d\d|[0xX-]+|(?:PO|INV|ORD)[ -]?\d+"
)


def is_customer_number(value: str) -> bool:
    """Shorter ones could not be told from counts and prices elsewhere in the request."""
    if not re.fullmatch(r"[A-Za-z0-9][\w ./-]{3,47}", value, re.ASCII) or _NOT_ONE.fullmatch(value):
        return False
    is_random = re.fullmatch(r"cus_(?=.*[A-Z])[A-Za-z0-9]{12,}", value)
    return bool(is_random) or (sum(map(str.isdigit, value)) >= 3 and not re.search(" [a-z]{3}", value))


RULES = [
    Rule(
        CUSTOMER,
        _BETWEEN + NUMBER,
        after=rf"\b({PROGRAMMES})('s)? ?({_KIND})|\bclient (number|no|ref|reference)\b"
        r"|\b((member|membership|loyalty|rewards) account|customer code|member, (number|no|id))\b"
        r"|\b((my|your) (account|client) id|my (membership|skymiles|clubcard|frequent fl[yi]er)|ffn)\b"
        r"|\bfrequent fl[yi]er:|\bpolicy (number|no)\b|\bkunden(nummer|-?nr)\b",
        valid=is_customer_number,
    ),
    Rule(
        CUSTOMER,
        rf"""\s{{0,20}}(?:\\*+["'])?{NUMBER}""",
        after=r"""(member|membership|customer|subscriber)\\*["']: ?\{\s*\\*["'](id|number)\\*["']:""",
        valid=is_customer_number,
    ),
    Rule(
        CUSTOMER,
        NUMBER + r"(?! [a-z]+s\b)",
        after=r"\b(member|customer|subscriber|membership|frequent fl[yi]er) ",
        valid=lambda value: sum(map(str.isdigit, value)) >= 5 and is_customer_number(value),
    ),
    Rule(
        CUSTOMER,
        rf"(?<![\w./-]){NUMBER}(?i:,? (?:is |that'?s |that is |\()(?:my |the |our )?(?:{PROGRAMMES}) ?(?:{_KIND}))",
        near=rf"\w,? (is |that'?s |that is |\()(my |the |our )?({PROGRAMMES})",
        reach=70,
        valid=is_customer_number,
    ),
    Rule(
        CUSTOMER,
        rf"""(?:[是为為:=#,\s*"“「【(]|就是|应该是|好像是|如下){{0,6}}+{NUMBER}(?![元块分积])""",
        after=CHINESE_CUES,
        chinese=True,
        valid=is_customer_number,
    ),
    Rule(
        CUSTOMER,
        rf"(?=[A-Za-z0-9])(?<![\w./-]){NUMBER}[\s,]?(?:这个?|就)?是我的?(?:{CHINESE_CUES})",
        near=r"\w[\s,]?(这个?|就)?是我的?[会會客顾常积里贵v]",
        reach=50,
        chinese=True,
        valid=is_customer_number,
    ),
]
