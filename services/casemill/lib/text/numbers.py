"""The numbers in a text. They outlast rewording and translation, and tell apart questions of one template."""

import re

NUMBER = r"[0-9]+(?:[.,][0-9]+)*"
"""Without its separators, a number is the same in every country."""

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
)
_SMALL += "seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_IRREGULAR = "first:1 once:1 second:2 twice:2 double:2 half:2 third:3 triple:3 quarter:4 fifth:5 eighth:8 "
_IRREGULAR += "ninth:9 twelfth:12 dozen:12 twentieth:20 hundred:100 thousand:1000"
_ENGLISH = (
    {word: value for value, word in enumerate(_SMALL.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {word: int(value) for word, value in (each.split(":") for each in _IRREGULAR.split())}
)
_DIGITS = {sign: value for value, sign in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10_000, "萬": 10_000}
_CHINESE = re.compile(f"[{''.join(_DIGITS)}{''.join(_UNITS)}]{{1,16}}")
_SCALED = re.compile(r"(?<![0-9.])([0-9]{1,9}(?:\.[0-9]{1,4})?) ?([万萬]|million)")
_DECADE = re.compile(r"(?<![0-9])([0-9]{2})世[纪紀]([0-9]0)年代")


def numbers(folded: str) -> list[str]:
    """Those in digits, in order."""
    return [each.replace(",", "").replace(".", "") for each in re.findall(NUMBER, folded)]


def disagreement(one: str, other: str) -> float | None:
    """The share of two folded texts' numbers that only one has, in digits or in words. None without digits."""
    one, other = _in_full(one), _in_full(other)
    ours, theirs = set(numbers(one)), set(numbers(other))
    if not (ours or theirs):
        return None
    return len((ours - theirs - _spelled(other)) | (theirs - ours - _spelled(one))) / len(ours | theirs)


def _in_full(text: str) -> str:
    text = _DECADE.sub(lambda found: f"{int(found[1]) - 1}{found[2]}", text)
    return _SCALED.sub(lambda found: f"{float(found[1]) * _UNITS.get(found[2], 10**6):.0f} ", text)


def _spelled(text: str) -> set[str]:
    values, before = set(map(_chinese, _CHINESE.findall(text))), 0
    for word in re.findall("[a-z]+", text):
        value = _ENGLISH.get(word) or _ENGLISH.get(word.removesuffix("s").removesuffix("th"), 0)
        if value:
            values |= {value, before + value if before > value else before * value}
        before = value
    return set(map(str, values))


def _chinese(numeral: str) -> int:
    total = digit = 0
    for sign in numeral:
        if (unit := _UNITS.get(sign)) is None:
            digit = 10 * digit + _DIGITS[sign]
        elif unit == _UNITS["万"]:
            total, digit = (total + digit or 1) * unit, 0
        else:
            total, digit = total + (digit or 1) * unit, 0
    return total + digit
