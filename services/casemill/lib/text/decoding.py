"""Text as a reader would see it, with a way back to the original's offsets.

JSON escapes at any depth, percent-encoding, HTML entities, terminal colours and full-width forms are undone,
and a letter and its accents become one character.
Escaped quotes and backslashes stay, because they show where a nested string ends.
"""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

# Full-width quotes and backslashes must not pass for JSON's own.
_NARROW = {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {
    **dict.fromkeys("\u3000\xa0\u2007\u2009\u202f", " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\u2019\uff02\uff3c", "'"),
}
_WIDE = re.compile(f"[{''.join(_NARROW)}]")
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\xad"
_ESCAPE_STARTS = f"\\%&\x1b{_INVISIBLE}"
_ASCII = bytes(range(128))
_COLOUR = r"\[[0-9;]{0,20}m"
_PERCENT = r"%(?:25){0,2}"
_ESCAPE = re.compile(
    # A run of backslashes is consumed whole, even where it escapes nothing, so that time stays linear.
    # In `C:\Users\tom` the second is a separator like the first, and no tab.
    rf"\\(\\*+)(?:u001[bB]{_COLOUR}|u[0-9a-fA-F]{{4}}|[nrtbf/]|(?i:users|home|documents and settings)\\\1)?"
    rf"|\x1b{_COLOUR}"
    rf"|{_PERCENT}(?:[0-7][0-9a-fA-F]|[c-dC-D][0-9a-fA-F]{_PERCENT}[89abAB][0-9a-fA-F]"
    rf"|[eE][0-9a-fA-F](?:{_PERCENT}[89abAB][0-9a-fA-F]){{2}})"
    r"|&(?:#[0-9]{2,5}|#[xX][0-9a-fA-F]{2,4}|amp|quot|apos|nbsp|commat);"
    f"|{'|'.join(_INVISIBLE)}"
)
_ACCENTS = "\u0300-\u036f\u1161-\u1175\u11a8-\u11c2\u3099\u309a"
"""With the vowels and finals of Hangul and the voicing marks of kana, which macOS also writes apart."""
_AN_ACCENT = re.compile(f"[{_ACCENTS}]")
_ACCENTED = re.compile(f"[^{_ACCENTS}][{_ACCENTS}]++")
_SHORT = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " ", "/": "/"}


def beyond_ascii(text: str) -> str:
    """Where to look for characters outside ASCII: only those, if they are few, so that one `é` costs little."""
    if text.isascii():
        return ""
    data = text.encode(errors="surrogatepass")
    return (
        text if len(data) > 1.5 * len(text) else data.translate(None, _ASCII).decode(errors="surrogatepass")
    )


class Decoded:
    def __init__(self, original: str) -> None:
        self.source = self.text = original
        self._steps: list[tuple[list[int], list[int]]] = []
        if any(map(original.__contains__, _ESCAPE_STARTS)):
            self._replace(_ESCAPE, _unescaped)
        if others := beyond_ascii(self.text):
            if _AN_ACCENT.search(others):
                self._replace(_ACCENTED, _composed)
                others = self.text
            for wide in set(_WIDE.findall(others)):
                self.text = self.text.replace(wide, _NARROW[wide])
        self.is_shifted = bool(self._steps)

    def _replace(self, pattern: re.Pattern[str], shorten: Callable[[str], str]) -> None:
        positions, shifts = list[int](), [0]

        def replace(match: re.Match[str]) -> str:
            if (new := shorten(old := match[0])) is not old:
                shifts.append(shifts[-1] + len(old) - len(new))
                positions.append(match.end() - shifts[-1])
            return new

        self.text = pattern.sub(replace, self.text)
        if positions:
            self._steps.insert(0, (positions, shifts))

    def original(self, offset: int) -> int:
        """The offset in the original text. It is never inside an escape."""
        for positions, shifts in self._steps:
            offset += shifts[bisect_right(positions, offset)]
        return offset


def _unescaped(escape: str) -> str:
    if escape[-1] == "\\":
        return escape
    return _character("\\" + escape.lstrip("\\") if escape[0] == "\\" else escape)


def _composed(letter: str) -> str:
    """An accent that has no composed form with its letter is dropped."""
    return unicodedata.normalize("NFC", letter[:4])[0]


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
