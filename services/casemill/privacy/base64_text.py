"""Finds text that is written in base64, and writes it again once it is redacted.

Images, hashes, random ids and providers' signatures do not decode to text, and are passed over.
"""

import binascii
import re
import string
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from casemill.lib.text.decoding import Decoded

_SHORTEST = 12
_HEAD = 32
_LONGEST_PATH = 2048
_NARROWEST_LINE = 40
_ALPHABET = "A-Za-z0-9+/_-"
_CHARACTERS = string.ascii_letters + string.digits + "+/_-"
# Text in base64 has few separators, while links and names in code are full of them.
_NO_SEPARATOR = bytes(chr(code) in _CHARACTERS[:-3] for code in range(256))
_A_RUN = b"\1" * _SHORTEST
_RUN = re.compile(f"[{_ALPHABET}]++={{0,2}}")
_NO_BASE64 = re.compile(r"[A-Z]?[^A-Z]*+|(?:[A-Z]?[a-z]{3,}+[/_-]?)++")
"""Words and names in code, which are most runs. It saves decoding them."""
_NEXT_LINE = re.compile(rf"\r?\n[ \t]{{0,40}}+([{_ALPHABET}]++={{0,2}}|={{1,2}})")
_LINE_BREAK = re.compile(r"(?:\s|\\++[nrt]|&#\w{2,3};|%0[AaDd])+")
_PARTS = [re.compile(f"{part}{{{_SHORTEST},}}") for part in ("[^/]", "(?<=[/_-])[^/]", "[^/_-]")]
_STANDARD = str.maketrans("-_", "+/", "= \t\r\n")
_URL_SAFE = str.maketrans("+/", "-_")
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f\x7f]")
_WIDE = re.compile(rb"(?:\xff\xfe)?(?:[\t\n\r -~]\x00){4}")
_BROKEN = re.compile("[\udc80-\udcff]")
_AROUND = re.compile(f"[{_ALPHABET}]{{0,24}}")
_FLIP = re.compile(r"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])")


class Encoded(NamedTuple):
    start: int
    end: int
    text: str


def is_amid_noise(text: str, start: int, end: int) -> bool:
    """Whether these characters are part of a long random string, where they spell a name only by chance."""
    if " " in text[max(0, start - 8) : start] and " " in text[end : end + 8]:
        return False
    around = (_AROUND.match(text[max(0, start - 24) : start][::-1]), _AROUND.match(text, end))
    sides = [each[0] for each in around if each]
    return sum(map(len, sides)) >= 30 and all(len(_FLIP.findall(side)) >= len(side) // 6 for side in sides)


def encoded_texts(text: str) -> Iterator[Encoded]:
    """In order. `text` has had its escapes undone."""
    flags, done = text.encode("ascii", "replace").translate(_NO_SEPARATOR), 0
    while (inside := flags.find(_A_RUN, done)) >= 0:
        start = done + len(text[done:inside].rstrip(_CHARACTERS))
        first = _RUN.match(text, start)
        assert first
        done = first.end()
        if _NO_BASE64.fullmatch(first[0]):
            continue
        lines = _lines(text, first)
        done = lines[-1][1]
        # The line after the last may be a word.
        for count in (len(lines), len(lines) - 1) if len(lines) > 1 else ():
            if inner := decoded(text[start : lines[count - 1][1]]):
                done = lines[count - 1][1]
                yield Encoded(start, done, inner)
                break
        else:
            for line in lines:
                yield from _in_run(text, *line, alone=len(lines) <= 2)


def _lines(text: str, first: re.Match[str]) -> list[tuple[int, int]]:
    """Wrapped base64 has lines of one width, and a last that may be shorter."""
    lines, width, last = [first.span()], len(first[0]), first[0]
    while len(last) == width >= _NARROWEST_LINE and last[-1] != "=":
        if not (line := _NEXT_LINE.match(text, lines[-1][1])) or len(last := line[1]) > width:
            break
        lines.append(line.span(1))
    return lines


def _in_run(text: str, start: int, end: int, *, alone: bool) -> Iterator[Encoded]:
    """The whole run, or else its parts, as in `/unsubscribe/…/confirm` and `ref_…`."""
    if inner := decoded(text[start:end]):
        yield Encoded(start, end, inner)
    elif alone and end - start <= _LONGEST_PATH and not text[start:end].isalnum():
        for pattern in _PARTS:
            parts = (each for each in pattern.finditer(text, start, end) if not each[0].islower())
            if found := [Encoded(*each.span(), inner) for each in parts if (inner := decoded(each[0]))]:
                yield from found
                return


def decoded(value: str) -> str | None:
    """The text that this base64 stands for, if it is one. A few bytes may be of another encoding than UTF-8."""
    if len(value) < _SHORTEST or (_CONTROL.search(head := _bytes(value[:_HEAD])) and not _WIDE.match(head)):
        return None
    data = _bytes(value)
    try:
        text = data.decode(_codec(data), "surrogateescape")
    except UnicodeError:
        return None
    if _CONTROL.search(text.encode("ascii", "ignore")) or 10 * len(_BROKEN.findall(text)) > len(text):
        return None
    return text


def rewritten_base64(source: str, rewrite: Callable[[str], str]) -> str:
    """With its text rewritten, in the same alphabet, padding, lines and escapes."""
    value = Decoded(source).text
    data = _bytes(value)
    text = rewrite(data.decode(codec := _codec(data), "surrogateescape"))
    new = binascii.b2a_base64(text.encode(codec, "surrogateescape"), newline=False).decode()
    is_unpadded = len("".join(value.split())) % 4 != 0
    if "-" in value or "_" in value or (is_unpadded and "+" not in value and "/" not in value):
        new = new.translate(_URL_SAFE)
    width, line_break = len(value.split()[0]), _LINE_BREAK.search(source)
    new = new.rstrip("=") if is_unpadded else new
    lines = [new[at : at + width] for at in range(0, len(new), width)] if line_break else [new]
    lines = [quote(each, safe="") for each in lines] if "%" in source else lines
    return (line_break[0] if line_break else "").join(lines)


def _bytes(value: str) -> bytes:
    plain = value.translate(_STANDARD)
    return binascii.a2b_base64((plain[:-1] if len(plain) % 4 == 1 else plain) + "==")


def _codec(data: bytes) -> str:
    """PowerShell encodes its commands as UTF-16."""
    return "utf-16-le" if _WIDE.match(data) else "utf-8"
