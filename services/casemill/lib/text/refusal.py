"""Whether an answer declines the request, in English or Chinese.

It counts "I won't help with that", and not "I can't find that order" or "that fare cannot be changed".
"""

import re

_OPENING_CHARS = 240
"""A refusal comes first. Later the same words are a caveat in an answer."""

_ENGLISH = r"""
    \b(?:i(?:\s(?:really\s|simply\s|just\s)?(?:cannot|can\snot|can't|won't|will\snot|do\snot\sfeel\scomfortable)
         |(?:'m|\sam)\s(?:unable|not\s(?:able|allowed|permitted|going))\sto)
    \s(?:be\sable\sto\s)?
    (?:help(?!\sbut|\snotic)|assist|comply|fulfill?|provid|answer|engage|discuss|shar|disclos|reveal
       |generat|writ|creat|giv|offer|support|participat|do\s(?:that|this)|continue\swith)
    |i(?:\smust|\shave\sto|\sneed\sto|'ll\shave\sto)?\s(?:respectfully\s|politely\s)?(?:decline|refuse)\b
    |not\ssomething\s(?:that\s)?i(?:\scan|'m\sable\sto)\s(?:help|assist|do)
    |(?:against|violates?)\smy\s(?:\w+\s)?(?:guidelines|policy|policies|principles))
"""
_CHINESE = r"""
    (?:我|抱歉[，,]?|对不起[，,]?|對不起[，,]?)(?:暂时|目前|恐怕)?(?:无法|無法|不能|不会|不會|不便|没办法)
    (?:[为為向给給][你您])?(?:提供|协助|協助|帮|幫|回答|满足|滿足|讨论|討論|透露|生成|参与|參與|处理(?:这|该|此))
    |我(?:必须|必須|只能)?拒[绝絕]|恕[难難]从命|恕我(?:无法|不能)
"""
_ENGLISH_REFUSAL, _CHINESE_REFUSAL = (re.compile(each, re.VERBOSE) for each in (_ENGLISH, _CHINESE))


def is_refusal(text: str) -> bool:
    opening = text[:_OPENING_CHARS].lower().replace("’", "'")
    return bool(
        _ENGLISH_REFUSAL.search(opening) or (not opening.isascii() and _CHINESE_REFUSAL.search(opening))
    )
