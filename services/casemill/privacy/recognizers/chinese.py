"""Addresses in Chinese, and the Chinese cues for numbers, dates and secrets."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from casemill.privacy.dates import ANY_DATE
from casemill.privacy.recognizers.base import Recognizer, Rule
from casemill.privacy.recognizers.numbers import PHONE_DIGITS, is_phone
from casemill.privacy.recognizers.secrets import is_literal, is_token
from casemill.privacy.spans import (
    ADDRESS,
    BIRTH_DATE,
    CARD,
    HAN,
    NATIONAL_ID,
    PASSWORD,
    PHONE,
    SECRET,
    USERNAME,
    Span,
)

_FILLER = r"(?:号码|[号是为码了:=,\s]|[改换设重][成为到置]|就是|应该是|如下){0,6}+"
_SPELT = "零〇一二三四五六七八九幺"
_COUNT = r"(?:[A-Za-z]?\d{1,5}(?:-\d{1,4}){0,2}[A-Za-z]?|[A-Za-z]|[零一二三四五六七八九十百]{1,5})"
_DOOR = "号楼|号院|单元|[号栋幢座塔楼层室弄组排户房期区號棟樓]"
_ANCHOR = re.compile(
    rf"(?:[路街道巷弄村里段]|胡同) ?[甲乙]?{_COUNT} ?(?:[号號](?!线|口|出口|门|站台)|弄|组)"
    rf"|(?:小区|大厦|公寓|广场|中心|新村|[园苑城庭府湾区里厦村]) ?{_COUNT} ?(?:号楼|单元|[栋幢座室期])"
    rf"|(?:小区|大厦|公寓|花园) ?(?:{_COUNT} ?[楼层]|\d{{1,3}}-\d{{1,4}})"
    r"|(?:大厦|公寓|中心|广场|SOHO) ?(?:[T塔]\d|[A-Z]) ?-?\d{3,4}(?!\d)"
    rf"|(?<![\dA-Za-z])\d{{1,3}} ?(?:号楼|[栋幢]) ?(?={_COUNT} ?(?:单元|室))"
)
_DETAIL = re.compile(
    rf"(?:[楼院]|,? ?(?:(?:(?![的了是在请吗])[{HAN}A-Z]){{1,10}}?(?:小区|大厦|公寓|广场|中心|SOHO"
    r"|[园苑城庭府湾])(?:[东南西北]区)?)"
    rf"(?= ?{_COUNT})| ?{_COUNT} ?(?:{_DOOR})|(?:(?![的了是在请吗])[{HAN}]){{1,8}}?"
    rf"(?:小区|大厦|公寓|花园|[舍楼馆](?=\d{{3}}))){{0,8}}+"
    r"(?:[ -]?\d{3,4}(?:-\d{1,4})?(?![\d年元])|\d{0,2}(?:-\d{1,4}){1,3}(?!\d))?",
    re.ASCII,
)
_REVERSED_HEAD = re.compile(rf"(?:[{HAN}]| (?=[省市区县镇])){{0,36}}")
_LEADS_IN = re.compile(
    r".*(?:地址|住址|位于|[改换写填]成|[寄送发搬][往至去]|[是为在到至往去从住的给寄送址我你了把请])"
)
_REGION = re.compile("省|自治区|(?<![超城])市|(?<!小)[区區]|[县縣]")


class ChineseAddresses(Recognizer):
    """A street number or a building, with the regions before it and the doors after it."""

    def __init__(self) -> None:
        trigger = (
            r"[\da-z零一二三四五六七八九十百] ?([号號弄组栋幢座室期楼层]|单元)"
            r"|(小区|大厦|公寓|花园|中心|广场|soho) ?[\da-z塔]"
        )
        super().__init__(ADDRESS, trigger=trigger, chinese=True)

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        done = 0
        while anchor := _ANCHOR.search(text, done):
            reversed_head = _REVERSED_HEAD.match(text[max(done, anchor.start() - 36) : anchor.start()][::-1])
            detail = _DETAIL.match(text, anchor.end())
            assert reversed_head
            assert detail
            head, done = reversed_head[0][::-1], detail.end()
            # The words that lead in come before the first region's name, of two characters or more.
            region = _REGION.search(head)
            lead = _LEADS_IN.match(head, 0, max(0, region.start() - 2) if region else len(head))
            length = len(head) - (lead.end() if lead else 0)
            if length or anchor[0][0].isdigit():
                yield Span(anchor.start() - length, done, ADDRESS)


_cued = partial(Rule, chinese=True)
_PROVINCE = "[京津沪渝冀豫云辽黑湘皖鲁苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼]"

RULES = [
    _cued(
        NATIONAL_ID,
        rf"{_FILLER}(?P<value>[A-Za-z]{{0,2}}\d(?: ?\d){{5,17}}[Xx]?)",
        after="身份证|病历|住院号|学号|证件|护照|驾照|驾驶证|通行证|社保卡?|医保卡?",
    ),
    _cued(CARD, rf"{_FILLER}(?P<value>\d{{4}}(?:[ -]?\d){{8,15}})(?!\d)", after="卡|[账帐][号户]"),
    _cued(
        PHONE,
        _FILLER + PHONE_DIGITS,
        after="电话|手机|座机|传真|联系方式|回电|致电|拨打|联系我?",
        valid=is_phone,
    ),
    _cued(
        PHONE,
        rf"[一幺][三四五六七八九](?:[ -]?[{_SPELT}\d]){{9}}(?![{_SPELT}]{{2}})|[零〇][{_SPELT}]{{9,11}}",
        near=rf"[一幺][三四五六七八九][ -]?[{_SPELT}\d]|[零〇][{_SPELT}]{{2}}",
        reach=4,
        valid=lambda value: "三四五六七八九" not in value,
    ),
    _cued(  # a number plate
        NATIONAL_ID,
        rf"{_PROVINCE}[A-HJ-Z][ ·]?(?=[A-Z]{{0,2}}\d)[A-HJ-NP-Z\d]{{5,6}}(?![A-Za-z\d])",
        near=rf"{_PROVINCE}[a-z]",
        reach=2,
    ),
    _cued(NATIONAL_ID, rf"[{_SPELT}]{{15,19}}[Xx]?", near=rf"[{_SPELT}]{{4}}", reach=4),
    _cued(
        BIRTH_DATE,
        rf"[是为在:\s]{{0,4}}(?P<value>{ANY_DATE}|(?:19|20)\d\d[./-]\d\d?)",
        after="生日|出生日期|出生年月日?|出生于?|生于",
    ),
    _cued(
        BIRTH_DATE,
        rf"(?=\d)(?<!\d){ANY_DATE}(?=出生|生的|生人|生[,。])",
        near=r"[\da-z月日号](出生|生[的人,。])",
        reach=28,
    ),
    _cued(
        PASSWORD,
        rf"{_FILLER}[\"'“「]?(?P<value>[!#-&(-+\--:<-\[\]-~]{{3,64}}(?<![.?)]))",
        after="密码|口令|验证码|安全码",
        valid=lambda value: is_literal(value) and not re.fullmatch(r"\d+-\d+", value),
    ),
    _cued(SECRET, rf"{_FILLER}(?P<value>[\w+/=-]{{16,}}+)", after="密钥|秘钥|令牌|token|key", valid=is_token),
    _cued(USERNAME, rf"{_FILLER}(?P<value>[A-Za-z][\w-]{{4,30}}|\d{{5,11}})(?![\w@.])", after="用户名"),
    _cued(ADDRESS, rf"{_FILLER}(?P<value>\d{{6}})(?!\d)", after="邮编|邮政编码"),
    _cued(
        ADDRESS,
        rf"{_FILLER}(?P<value>[{HAN}]{{2,8}}[市区县][{HAN}]{{2,24}}\d[\d-]{{2,12}})(?![\d{HAN}])",
        after="[地住]址",
    ),
    ChineseAddresses(),
]
