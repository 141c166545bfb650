"""What a user asked, among the pleasantries and templates that come with it."""

import re
from collections.abc import Iterable

_FILLER = re.compile(
    r"(?:yes|yeah|yep|no|okay|ok|sure|please|great|fine|good|perfect|cool|alright|got it|do it|go ahead"
    r"|hi|hello|hey|that['’]s (?:all|it)|好的?|是的|对|行|嗯|可以|你好|没有?了|\W)++",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    r"(?=[^?？]{1,60}$).*(?:thank|bye|cheers|(?:nice|good|great) (?:day|one|evening)|谢谢|感谢|多谢|再见).{0,25}",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"\n\W{0,4}(?:(?:user )?(?:question|query)|(?:用户)?问题)\W{0,2}[:：]\s*", re.IGNORECASE
)
_NEXT_PART = re.compile(r"\n(?:\s?\n|\W{0,4}\w[\w ]{0,20}[:：])")


def questions(user_turns: Iterable[str | None]) -> list[str]:
    """Each turn without the template around its question. Pleasantries go, unless they are all there is."""
    turns = [text for each in user_turns if each and (text := each.strip())]
    said = [each for each in turns if not _FILLER.fullmatch(each)] or turns[-1:]
    # The first is a request, even if it ends in thanks.
    return [_under_its_heading(each) for at, each in enumerate(said) if not (at and _CLOSING.fullmatch(each))]


def _under_its_heading(turn: str) -> str:
    *before, after = _HEADING.split(f"\n{turn}")
    return (before and _NEXT_PART.split(after, maxsplit=1)[0].strip()) or turn
