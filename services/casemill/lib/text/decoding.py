"""Text as a reader would see it, with a way back to the original's offsets.

JSON escapes at any depth, percent-encoding, HTML entities, terminal colours and full-width forms are undone.
Escaped quotes and backslashes stay, because they show where a nested string ends.
"""

import html
import re
from bisect import bisect_right
from functools import lru_cache

# Full-width quotes and backslashes must not pass for JSON's own.
_NARROW = {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {
    **dict.fromkeys("\u3000\xa0\u2007\u2009\u202f", " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\u2019\uff02\uff3c", "'"),
}
_WIDE = re.compile(f"[{''.join(_NARROW)}]")
_COLOUR = r"\[[0-9;]{0,20}m"
_PERCENT = r"%(?:25){0,2}"
_ESCAPE = re.compile(
    # A run of backslashes is consumed whole, even where it escapes nothing, so that time stays linear.
    rf"\\\\*+(?:u001[bB]{_COLOUR}|u[0-9a-fA-F]{{4}}|[nrtbf/])?|\x1b{_COLOUR}"
    rf"|{_PERCENT}(?:[0-7][0-9a-fA-F]|[c-dC-D][0-9a-fA-F]{_PERCENT}[89abAB][0-9a-fA-F]"
    rf"|[eE][0-9a-fA-F](?:{_PERCENT}[89abAB][0-9a-fA-F]){{2}})"
    r"|&(?:#[0-9]{2,5}|#[xX][0-9a-fA-F]{2,4}|amp|quot|apos|nbsp|commat);"
    "|\u200b|\u200c|\u200d|\u2060|\ufeff|\xad"
    "|\u0300|\u0301|\u0302|\u0303|\u0304|\u0308|\u030a|\u030c|\u0327|\u0328"  # accents as code points of their own
)
_SHORT = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " ", "/": "/"}


class Decoded:
    def __init__(self, original: str) -> None:
        self.source = self.text = original
        self._positions: list[int] = []
        self._shifts: list[int] = [0]
        if not original.isascii() or any(map(original.__contains__, "\\%&\x1b")):
            self.text = _ESCAPE.sub(self._unescape, original)
        if not self.text.isascii():
            self.text = _WIDE.sub(lambda match: _NARROW[match[0]], self.text)
        self.is_shifted = bool(self._positions)

    def _unescape(self, match: re.Match[str]) -> str:
        escape = match[0]
        if escape[-1] == "\\":
            return escape
        character = _character("\\" + escape.lstrip("\\") if escape[0] == "\\" else escape)
        self._shifts.append(self._shifts[-1] + len(escape) - len(character))
        self._positions.append(match.end() - self._shifts[-1])
        return character

    def original(self, offset: int) -> int:
        """The offset in the original text. It is never inside an escape."""
        return offset + self._shifts[bisect_right(self._positions, offset)]


@lru_cache(maxsize=8192)
def _character(escape: str) -> str:
    if escape[-1] == "m":
        return " "
    match escape[0]:
        case "\\":
            character = _SHORT.get(escape[1]) or chr(int(escape[-4:], 16))
        case "%":
            digits = "".join(part[-2:] for part in escape.split("%"))
            character = bytes.fromhex(digits).decode(errors="replace")
        case "&":
            character = html.unescape(escape)
        case _:
            return ""
    return character[:1]
