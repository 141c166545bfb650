"""The citations in an answer, and the passages that they point to."""

import re
from collections.abc import Iterator, Sequence

from casemill.lib.text.words import fold
from casemill_contracts.chat import Passage

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_MARK = re.compile(
    r"\[[^\[\]\n]{0,200}\]\((?P<link>[^()\s]{1,500})\)"
    r"|[\[【](?P<square>[^\[\]【】\n]{1,200})[\]】]"
    r"|\((?P<round>[^()\n]{1,200})\)"
)
_LEAD = re.compile(
    r"\^|(?:sources?|documents?|docs?|passages?|refs?|id|来源|资料|文档)(?:\s*:\s*|\s+|(?=\d))"
)
_NUMBERS = re.compile(r"(\d{1,3})(?: ?[-–] ?(\d{1,3}))?(?:†.*)?")
_LIKE_AN_ID = re.compile(r"(?=.*[a-z])(?=.*[\d_/#.])\w[\w/#:.-]*\w")
"""An invented id, such as kb-99 or returns.md. Bracketed words, years and dates are not."""


def cited(answer: str, given: Sequence[Passage]) -> list[Passage | None]:
    """What each citation points to: one of the given passages, or None."""
    by_id = {fold(passage.id): passage for passage in given if passage.id}
    found: list[Passage | None] = []
    for mark in _MARK.finditer(_CODE.sub("", fold(answer))):
        if link := mark["link"]:
            holder = next((passage for passage in given if link in fold(passage.text)), None)
            found.append(by_id.get(link, holder))
        elif mark["square"]:
            found += (each for name in _names(mark["square"], by_id) for each in _meant(name, by_id, given))
        else:
            # Round brackets are mostly prose, so only an id that is no mere number counts in them.
            found += (by_id[n] for n in _names(mark["round"], by_id) if n in by_id and not n.isdigit())
    return found


def _names(inside: str, by_id: dict[str, Passage]) -> Iterator[str]:
    for part in [inside] if inside in by_id else map(str.strip, re.split("[,;、]", inside)):
        lead = None if part in by_id else _LEAD.match(part)
        yield part[lead.end() :] if lead else part


def _meant(name: str, by_id: dict[str, Passage], given: Sequence[Passage]) -> list[Passage | None]:
    if name in by_id:
        return [by_id[name]]
    if numbers := _NUMBERS.fullmatch(name):
        places = range(int(numbers[1]), int(numbers[2] or numbers[1]) + 1)
        return [given[place - 1] if 1 <= place <= len(given) else None for place in places]
    return [None] if _LIKE_AN_ID.fullmatch(name) else []
