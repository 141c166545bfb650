"""A person's handle in a messenger or on a social network."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from casemill.privacy.lexicon import lexicon
from casemill.privacy.recognizers.base import Rule
from casemill.privacy.recognizers.numbers import reference_before
from casemill.privacy.spans import HAN, USERNAME, Span

_MESSENGERS = (
    "we ?chat|weixin|qq|telegram|skype|discord|kakao ?talk|kakao|viber|threema|zalo|kik|icq|dingtalk"
)
_NETWORKS = "instagram|insta|snapchat|twitter|tiktok|facebook|weibo|douyin|whatsapp"
APPS = f"{_MESSENGERS}|{_NETWORKS}"
_NICKNAMES = "snap|messenger|tele|tg|ig|fb|vx|wx"
_ALSO_WORDS = f"line|signal|matrix|{_NICKNAMES}"
"""These mean an app only beside other words, as in `me on signal` and `my line id`."""
_KIND = r"(?i:id|handle|user ?name|name|tag|account|acc|number|no\.?|nick|contact)"
_VALUE = r"(?P<value>[A-Za-z0-9_](?:[\w.-]{0,38}\w)?(?:#\d{4})?)(?![\w(/@=-]|\.\w)"
_OPENING = r"""(?:\\*+["'`*“「【(.]){0,2}"""
_LIVE = r"(?:live:(?:\.cid\.)?)"
_NOT_SOMEONES = re.compile(
    r"(?i)v?\d{1,4}(?:\.\w+)*|\d{4}-\d\d-\d\d|\d+(?:st|nd|rd|th|[kmg]b?|ms|px|x|[ap]m)"
    r"|(?-i:[A-Z]+(?:_[A-Z]+)+|(?:SIG|ERR|ECONN|ETIME)[A-Z\d]+)"
    r"|.*\.(?:com|org|net|cn|me|gg|io|js|ts|py|exe|apk|json|png|jpg|svg)|(?:your|my|example)?_?(?:user_?name|handle|id)"
    r"|(?:[\w-]*[_-])?(?:api|sdk|bot|token|url|key|webhook|openid|unionid|appid|pay|login|oauth2?|support|official)"
    r"|\w+bot|(?:ios|android|win|windows|iphone|mp|h|utf-?|x)\d+|everyone|here|botfather|x+"
    r"|err(?:or|code|no)?[_-]?\d+"
)


def is_handle_in_an_app(value: str) -> bool:
    """For a value that is said to be a handle, and could still be a word or a piece of code."""
    word = value.lower().lstrip("@")
    if len(word) < 3 or _NOT_SOMEONES.fullmatch(value.lstrip("@")) or not re.fullmatch(r"\w[\w.#:-]+", word):
        return False
    known = lexicon()
    stem = re.sub(r"(.)\1?(?:ing|ed|y)$", r"\1", word)
    is_prose = known.ordinary.issuperset(word.split("-")) or stem in known.ordinary or word in known.things
    return not is_prose and not re.fullmatch(f"{APPS}|{_ALSO_WORDS}", word)


def _is_unmistakable(value: str) -> bool:
    """For a value that only stands beside an app's name."""
    parts = re.split(r"[_.-]", value.lower())
    has_name = len(parts) > 1 and (
        not lexicon().given.isdisjoint(parts) or ("_" in value and not lexicon().ordinary.issuperset(parts))
    )
    is_error = value.isdigit() and len(value) < 6
    return is_handle_in_an_app(value) and not is_error and (has_name or bool(re.search(r"\d\d", value)))


def _is_long_enough(value: str) -> bool:
    return len(value) > 4 and is_handle_in_an_app(value)


def _is_anyone(value: str) -> bool:
    """After an `@`, or in a link to a profile, a plain word is a handle too."""
    return len(value) > 2 and not _NOT_SOMEONES.fullmatch(value)


class _Handles(Rule):
    """Leaves a business's own handle: it is often the brand's name, which would then go throughout."""

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for span in super().spans(text, hits):
            is_ours = _OF_A_BUSINESS.search(text, max(0, span.start - 60), span.start)
            is_anyones = not is_ours or re.search(r"\d\d", text[span.start : span.end])
            if is_anyones and not reference_before(text, span.start):
                yield span


_handle = partial(_Handles, USERNAME)
_OF_A_BUSINESS = re.compile(
    r"(?i)(?:\b(?:us (?:on|at|via|in)|our|official)\b|官方|我们的|公众号)(?:(?! m[ey] |\. )[^\n。我])*\Z"
)
_CHINESE_APPS = (
    r"微信|[薇威徽][信心❤]|企鹅|扣扣|电报|飞机号|钉钉|飞书|旺旺|陌陌|[微围][博脖]|小红书|抖音|快手|推特|加我?[微薇]|[加我+][vq]"
    r"|(?:^|[^a-z])(?:qq|[vw]x|[vw]信|tg|line|ins|wechat|telegram|skype|discord|whatsapp|[vq]号)"
)
_APART = r"(?:(?<![A-Za-z])|(?![A-Za-z]))"
_SAID_TO_BE = r"(?:号码|[账帐帳][号號]|用户名|昵称|名字?|(?i:id)|[号號是为叫:=]|就是|[改换][成为]了?)"
_CHINESE_FILLER = rf"(?:{_SAID_TO_BE}|[\s,\-—~也]|联系我?|[加找搜]我|搜索?|一下|吧|同号)"

RULES = [
    _handle(  # my telegram is …, WeChat ID: …
        rf"(?: {_KIND}){{0,2}}(?:'s |(?: is| was)(?: now| just)?:? | ?[:=] ?| - ){_OPENING}@?{_LIVE}?{_VALUE}",
        after=rf"\b(my|his|her|their) (new |personal )?({APPS}|{_NICKNAMES})\b",
        valid=is_handle_in_an_app,
    ),
    _handle(
        rf"(?:(?: is| was)(?: now| just)?:? | ?[:=] ?| - ){_OPENING}@?{_LIVE}?{_VALUE}",
        after=rf"\b(({APPS}) ?{_KIND}|({_ALSO_WORDS}) (handle|user ?name)|(my|his|her) line id|(?-i:LINE|Line) ?id"
        rf"|(tg|ig|wx|vx) id|(id|handle|name) (on|in|for) ({APPS}))\b",
        valid=is_handle_in_an_app,
    ),
    _handle(  # add me on WeChat: …
        rf"(?:[,:]? (?:at|as|under|i'm|I'm|it's|its|id|ID|-):? |: ?| ?\(| (?=\w+[.!]?\s*\Z)){_OPENING}@?{_VALUE}",
        after=rf"\b(me|him|her|us|i'?m|i am) (up )?(on|via|in|through|over) ({APPS}|{_ALSO_WORDS})\b",
        valid=is_handle_in_an_app,
    ),
    _handle(rf"@?{_VALUE}", after=rf"\bon ({APPS}),? (i go by|i'?m called) ", valid=is_handle_in_an_app),
    _handle(  # QQ 84120553
        rf"(?: ?{_KIND}| user| me(?: at| on)?)?(?: is)?[\s:=,#(-]{{0,4}}+{_OPENING}{_LIVE}?{_VALUE}",
        after=rf"\b({_MESSENGERS}|instagram|insta|snapchat|vx|wx|line id|me on ({_ALSO_WORDS})"
        rf"|my ({_NICKNAMES}))\b|(^|\n)signal:",
        valid=_is_unmistakable,
    ),
    _handle(  # tg @…
        rf"(?:[\s:=,(-]{{1,3}}(?i:{_KIND}|is|me|at|as|on|under|it's|i'm)\b){{0,3}}[\s:=,(-]{{0,4}}{_OPENING}@{_VALUE}",
        after=rf"\b({APPS}|{_NICKNAMES}|signal|(my|on) (line|x|handle)"
        r"|(dm|pm|ping|message|msg|add|follow|find|reach|contact) me)\b|(^|\n)line:",
        valid=_is_anyone,
    ),
    _handle(  # Telegram is better (@…), WeChat? My id is …
        rf"[ ,?.!][a-zA-Z ,?.!']{{0,40}}?(?:[ (]@|\b(?i:id|handle|user ?name)(?: is:?|:) {_OPENING}){_VALUE}",
        after=rf"\b({_MESSENGERS})\b",
        valid=lambda value: _is_unmistakable(value) and not value.isdigit(),
    ),
    _handle(  # @… on Telegram
        rf"(?<![\w.])@{_VALUE}(?i: (?:on|in|via) (?:{APPS}|{_ALSO_WORDS}|x)\b| \((?:{APPS}))",
        near=rf"@[\w.#-]+ ((on|in|via) |\()({APPS}|{_ALSO_WORDS}|x)\b",
        reach=60,
        valid=_is_anyone,
    ),
    _handle(  # I'm … on Discord
        rf"@?{_VALUE}(?i: on (?:{APPS})\b)",
        after=r"\b(i'?m|i am) ",
        valid=lambda value: len(value) > 5 and value.lower() not in lexicon().counts,
    ),
    _handle(  # … is my WeChat
        rf"(?<![\w./@-]){_VALUE}(?i: (?:is my|on) (?:{APPS})\b| \((?:{APPS})\))",
        near=rf"\w (is my |on |\()({APPS})\b",
        reach=60,
        valid=_is_unmistakable,
    ),
    _handle(
        r"(?!(?:joinchat|addstickers|share|proxy)\b)"
        r"[@~+]?(?P<value>\w(?:[\w.-]{0,38}\w)?)",
        after=r"(^|[^\w.-]|www\.)((t|telegram|wa|m|zalo)\.me|line\.me/(R/)?ti/p"
        r"|snapchat\.com/add|discord\.com/users|weibo\.com/u|linkedin\.com/in)/|tg://resolve\?domain=",
        valid=_is_anyone,
    ),
    Rule(USERNAME, r"(?<![\w+/-])(?:qq|QQ)(?P<value>\d{5,11})(?![\w+/@-])", near=r"qq\d", reach=3),
    Rule(USERNAME, r"wxid_[a-z0-9]{6,24}", near=r"wxid_\w", reach=6),
    _handle(
        rf"(?:(?<=号)|\s?{_SAID_TO_BE}){_CHINESE_FILLER}{{0,6}}+{_OPENING}@?{_VALUE}",
        after=_CHINESE_APPS,
        chinese=True,
        valid=is_handle_in_an_app,
    ),
    _handle(
        rf"{_APART}{_CHINESE_FILLER}{{0,6}}+{_OPENING}@?{_VALUE}(?![元块条个次人年万])",
        after=_CHINESE_APPS,
        chinese=True,
        valid=_is_unmistakable,
    ),
    _handle(rf"{_CHINESE_FILLER}{{0,3}}+@{_VALUE}", after=_CHINESE_APPS, chinese=True, valid=_is_long_enough),
    _handle(
        rf"{_APART}[{HAN}\s,?!:~\ufe0f]{{1,6}}+(?=[a-z][a-z_-]+\d{{3}}){_VALUE}",
        after=_CHINESE_APPS,
        chinese=True,
        valid=lambda value: len(value) <= 20 and _is_unmistakable(value),
    ),
    _handle(rf"[\s,]?{_VALUE}", after="[加我]的?(微信|[vw][x信])", chinese=True, valid=_is_long_enough),
    _handle(
        rf"(?=[A-Za-z0-9])(?<![\w.@-]){_VALUE}[\s,]?(?:这个?|就)?(?:是我的?|\()(?i:微信|扣扣|电报|qq|[vw][x信])",
        near=r"\w[\s,]?(这个?|就)?(是我的?|\()[微扣电qvw]",
        reach=50,
        chinese=True,
        valid=_is_long_enough,
    ),
]
