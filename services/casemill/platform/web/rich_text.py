"""Users' text as inert HTML: Markdown rendered, JSON folded, and placeholders as numbered chips.

No attribute is ever made of the text, so nothing in it can be fetched, followed or run.
"""

import json
import re
from collections import Counter
from typing import Any

from markupsafe import Markup, escape

from casemill.lib.text.placeholders import PLACEHOLDER

_MAX_MARKDOWN = 16_000
_MAX_JSON = 200_000
_MAX_DEPTH = 16
_PAGE_MARKS = 12_000
"""How many signs of Markdown one page has parsed, which is what takes the time. The rest is shown as written."""
_PAGE_VALUES = 30_000
_ONE_LINE = 100
_OPEN_UP_TO = 12

_MARKS = re.compile(r"[*_`#|>~\[\n]")
_LOOKS_MARKED = re.compile(r"[*`|]|~~|\]\(|(?<!\w)_|^ {0,8}(?:[#>+-]|\d{1,9}[.)] )", re.MULTILINE)
_ESCAPED = PLACEHOLDER.pattern.replace("?P<type>", "").replace("?P<hash>", "?:")[1:-1]
_NAME = "&lt;PERSON_[0-9a-f]{8}&gt;"
_CHIP = re.compile(f"{_NAME}(?: {_NAME}){{1,3}}|&lt;{_ESCAPED}&gt;")
_KINDS = {
    "EMAIL_ADDRESS": "Email",
    "PHONE_NUMBER": "Phone",
    "STREET_ADDRESS": "Address",
    "CREDIT_CARD": "Card",
    "IBAN_CODE": "IBAN",
    "US_SSN": "SSN",
    "NATIONAL_ID": "National ID",
    "IP_ADDRESS": "IP address",
}


class _Literal(str):
    """A number, as it was written."""


class _Pairs(list[tuple[str, Any]]):
    """An object, with any key that it repeats."""


class _TooMuch(Exception):
    pass


class TextRenderer:
    """For one request or session, within which a value keeps its number."""

    def __init__(self, *first: str) -> None:
        """Values are numbered in the order of `first`, so that parts of a page that load apart agree."""
        self._numbers: dict[str, int] = {}
        self._counts = Counter[str]()
        self._named: set[int] = set()
        self._marks, self._values = _PAGE_MARKS, _PAGE_VALUES
        for text in first:
            self.plain(text)

    def plain(self, text: str) -> Markup:
        return self._with_chips(escape(text))

    def rich(self, text: str, *, markdown: bool = True) -> Markup:
        html = self._json(text) or (markdown and self._markdown(text))
        return self._with_chips(html) if html else self.plain(text)

    def data(self, value: object) -> Markup:
        return self.rich(json.dumps(value, ensure_ascii=False), markdown=False)

    def _markdown(self, text: str) -> str:
        if len(text) > _MAX_MARKDOWN or not _LOOKS_MARKED.search(text):
            return ""
        if (marks := len(_MARKS.findall(text))) > min(self._marks, _PAGE_MARKS // 4):
            return ""
        from casemill.platform.web.markdown import rendered  # slow to import, and no command needs it

        html, tokens = rendered(text)
        self._marks -= max(marks, tokens // 3)
        return html

    def _json(self, text: str) -> str:
        if len(text) > _MAX_JSON or not text.lstrip().startswith(("{", "[")):
            return ""
        try:
            value = json.loads(text, object_pairs_hook=_Pairs, parse_float=_Literal, parse_int=_Literal)
            html = self._folded("", value, 0)
        except (ValueError, RecursionError, _TooMuch):
            return ""
        return f'<div class="json">{html}</div>'.encode(errors="replace").decode()  # half a surrogate pair

    def _folded(self, key: str, value: Any, depth: int) -> str:
        self._values -= 1
        if depth > _MAX_DEPTH or self._values < 0:
            raise _TooMuch
        label = f'<span class="key">{escape(key)}:</span> ' if depth else ""
        line = _one_line(value, _ONE_LINE)
        if line is not None:
            return f"<div>{label}{escape(line)}</div>"
        if not isinstance(value, list):
            return (
                f'<div>{label}"{escape(value)}"</div>' if type(value) is str else f"<div>{label}{value}</div>"
            )
        is_object = isinstance(value, _Pairs)
        items = value if is_object else enumerate(value)
        inner = "".join(self._folded(str(name), each, depth + 1) for name, each in items)
        size = f"{len(value):,} {'key' if is_object else 'item'}{'s' * (len(value) != 1)}"
        opened = " open" * (depth < 2 and len(value) <= _OPEN_UP_TO)
        summary = f"{{{size}}}" if is_object else f"[{size}]"
        return f"<details{opened}><summary>{label}{summary}</summary>{inner}</details>"

    def _with_chips(self, html: str) -> Markup:
        return Markup(_CHIP.sub(self._chip, html))

    def _chip(self, match: re.Match[str]) -> str:
        """The words of a name have a placeholder each, and read as one person."""
        kind, words = match[1] or "PERSON", match[0].split()
        if (number := self._numbers.get(match[0])) is None:
            number = self._numbers.get(words[0])
            if number is None or number in self._named:
                self._counts[kind] += 1
                number = self._counts[kind]
            if len(words) > 1:
                self._named.add(number)
            for each in (match[0], *words):
                self._numbers.setdefault(each, number)
        return _as_chip(match, number)


def _as_chip(match: re.Match[str], mark: object) -> str:
    kind = match[1] or "PERSON"
    name = _KINDS.get(kind) or kind.replace("_", " ").capitalize()
    return f'<span class="chip" title="{match[0]}">{name} {mark}</span>'


def _one_line(value: Any, room: int) -> str | None:
    """The value as JSON, if that is short."""
    if not isinstance(value, list):
        line = value if isinstance(value, _Literal) else json.dumps(value, ensure_ascii=False)
        return line if len(line) <= room else None
    is_object, parts = isinstance(value, _Pairs), list[str]()
    for each in value:
        key = f"{json.dumps(each[0], ensure_ascii=False)}: " if is_object else ""
        room -= len(key) + 2
        if room < 0 or (part := _one_line(each[1] if is_object else each, room)) is None:
            return None
        room -= len(part)
        parts.append(key + part)
    return ("{%s}" if is_object else "[%s]") % ", ".join(parts)


def _hashes(placeholders: str) -> str:
    return "-".join(word.rpartition("_")[2][:6] for word in placeholders.split())


def chips(text: str, *, by_hash: bool = False) -> Markup:
    """For a line that stands alone, such as an opening in a list. `by_hash` tells values apart across pages."""
    if by_hash:
        return Markup(_CHIP.sub(lambda each: _as_chip(each, "#" + _hashes(each[0])), escape(text)))
    return TextRenderer().plain(text)
