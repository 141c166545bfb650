"""Names in scripts other than Latin and Chinese, by Faker's lists, cues and the endings of family names."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from casemill.lib.text.decoding import beyond_ascii
from casemill.privacy.lexicon import faker_names, listed
from casemill.privacy.recognizers.base import Recognizer
from casemill.privacy.spans import HAN, PERSON, Span

_CASED = "\u0386\u0388-\u03ff\u0400-\u052f\u0531-\u0556\u0561-\u0587"
"""Greek, Cyrillic and Armenian."""
_CASELESS = "\u05d0-\u05ea\u0620-\u065f\u066e-\u06d3\u0900-\u0963\u0970-\u0dff\u10d0-\u10ff"
"""Hebrew, Arabic, the scripts of India and Sri Lanka, and Georgian."""
_FIRST_CASELESS = "\u05d0"
_HANGUL, _THAI, _KATAKANA = "\uac00-\ud7a3", "\u0e01-\u0e4e", "\u30a1-\u30fc"
_KANJI = f"{HAN}々"

_INTRODUCTIONS, _TITLES, _NEVER, _PARTICLES, _BEFORE_PLACES, _ALSO_WORDS = (
    listed(name, "scripts")
    for name in ("introductions", "titles", "never_names", "particles", "before_places", "also_words")
)
_ROLES = tuple(listed("roles", "scripts"))
_WORDS = re.compile(rf"[{_CASED}]++(?:['’-][{_CASED}]++)?|[{_CASELESS}]++")
_ENDINGS = {*"аяуюеыиіоьйαηοεσ", "ом", "ем", "ой", "ей", "ою", "ым", "ові", "οσ", "ου", "ησ", "ασ"}
_FAMILY_ENDING = re.compile(
    r"...(?:[оеє]в(?:[ауе]|ой|ым)?|[иыі]н(?:а|ой)?|[сц]ь?к(?:ий|ая|а|ого|ой|ому|и)|енко|[чюу]к|[иі][чћ][ау]?|вн[аеыу]"
    r"|(?:πουλ|ακ|ιδ|αδ|ογλ|ατ)(?:οσ?|ου|ησ?)|յան)$"
)
_ENDS_A_CLAUSE = re.compile(r" ?(?:[.,!?،।\n\"]|\Z|है|आहे|است|ہے)")
_BEGINS_A_SENTENCE = re.compile(r'(?:\A|[.!?;\n"«:—-])\s*\Z')
_ACCENTS = dict.fromkeys((0x301, 0x308, 0x640, *range(0x64B, 0x656)))
_MOST_WORDS = 4


class _Lists(NamedTuple):
    given: frozenset[str]
    family: frozenset[str]
    given_stems: frozenset[str]
    family_stems: frozenset[str]
    usual: frozenset[str]
    """The given names that count also where any word has a capital."""


@cache
def _lists() -> _Lists:
    given, family = (
        frozenset(_folded(name) for name in (*faker_names(kind), *more) if name[:1] > "\u036f")
        for kind, more in (("first", listed("given", "scripts")), ("last", ()))
    )
    given_stems, family_stems = (
        frozenset(stem for name in names if len(stem := re.sub("[аяоьй]$|[οηα]σ?$", "", name)) > 2)
        for names in (given, family)
    )
    usual = {*faker_names("first", ["ru_RU", "uk_UA", "el_GR", "hy_AM"]), *listed("given", "scripts")}
    return _Lists(
        given,
        family,
        given_stems,
        family_stems,
        frozenset(map(_folded, usual)) - set(map(_folded, _ALSO_WORDS)),
    )


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", word.casefold()).translate(_ACCENTS))


class _Word(NamedTuple):
    start: int
    end: int
    text: str

    @property
    def is_given(self) -> bool:
        return self._is_in(_lists().given, _lists().given_stems)

    @property
    def is_family(self) -> bool:
        return self._is_in(_lists().family, _lists().family_stems)

    @property
    def ends_like_family(self) -> bool:
        return self.is_family or bool(_FAMILY_ENDING.search(_folded(self.text)))

    def _is_in(self, names: frozenset[str], stems: frozenset[str]) -> bool:
        """In any grammatical case."""
        word = _folded(self.text)
        return word in names or (
            word < _FIRST_CASELESS and any(word[-n:] in _ENDINGS and word[:-n] in stems for n in (1, 2, 3))
        )


_CUES = {cue.rpartition(" ")[2] for cue in _INTRODUCTIONS | _TITLES}
_INTRODUCED, _TITLED = (tuple(f" {cue}" for cue in cues) for cues in (_INTRODUCTIONS, _TITLES))
_OPENING = re.compile(r"""[\n"'(«]""")


def _in_spaced_scripts(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    for match in _WORDS.finditer(text):
        start, word = match.start(), match[0]
        if start < done:
            continue
        before = " " + _OPENING.sub(" ", text[max(0, start - 24) : start]).lower().rstrip(" :,")
        run: list[_Word] = []
        if before.rpartition(" ")[2] in _CUES and before.endswith(_INTRODUCED + _TITLED):
            run = _run(text, start)
            run = run[: _cued(text, run, is_sure=before.endswith(_INTRODUCED))]
        if not run and word[0].isupper() and before.rpartition(" ")[2] not in _BEFORE_PLACES:
            run = _run(text, start)
            run = run[: _capitalised(text, run)]
        elif not run and word >= _FIRST_CASELESS and (given := _given_name_in(word)):
            run = _run(text, match.end() - len(given))
            run = run[: _listed_pair(run)]
        if run:
            done = run[-1].end
            yield run[0].start, done


def _run(text: str, position: int) -> list[_Word]:
    """The words from here on that could make one name: side by side, and in the same letter case."""
    run: list[_Word] = []
    while len(run) < _MOST_WORDS and (match := _WORDS.match(text, position)):
        word, position = match[0], match.end()
        is_initial = len(word) == 1 and word.isupper() and text.startswith(".", position)
        if (word.lower() in _NEVER and not is_initial) or (
            run and word[0].isupper() != run[0].text[0].isupper()
        ):
            break
        run.append(_Word(match.start(), position, word))
        position += is_initial
        position += text.startswith(" ", position)
    return run


def _cued(text: str, run: list[_Word], *, is_sure: bool) -> int:
    """How many of the words after a cue are a name."""
    if not run or run[0].text[0].isupper():
        return len(run)
    if not (is_sure or run[0].is_given or run[0].is_family or run[0].text in _PARTICLES):
        return 0
    length = _listed_length(run)
    if is_sure and length == 1 < len(run):  # Arabic family names often begin with the article
        return 2 if run[1].text.startswith("ال") or _ENDS_A_CLAUSE.match(text, run[1].end) else 1
    return length


def _listed_length(run: list[_Word]) -> int:
    """The first word, and those after it that lists or particles show to belong to it."""
    for length, word in enumerate(run[1:], 1):
        is_linked = word.text in _PARTICLES or run[length - 1].text in _PARTICLES
        if not (is_linked or word.is_given or word.ends_like_family):
            return length
    return len(run)


def _given_name_in(word: str) -> str | None:
    """Arabic and Hebrew write `to` and `and` as a word's first letter."""
    forms = (word, word[1:]) if word[0] in "لوלו" and len(word) > 3 else (word,)
    return next((form for form in forms if _folded(form) in _lists().given), None)


def _listed_pair(run: list[_Word]) -> int:
    """Without a capital or a cue, a given name may be any word. It takes a family name too."""
    length = _listed_length(run)
    return length if any(w.is_family or w.text in _PARTICLES for w in run[1:length]) else 0


def _capitalised(text: str, run: list[_Word]) -> int:
    if not run:
        return 0
    first, rest = run[0], run[1:]
    if len(first.text) == 1:  # initials
        return len(run) if rest and run[-1].ends_like_family else 0
    if rest and first.is_given and (rest[0].ends_like_family or rest[0].is_given):
        return len(run)
    if rest and first.ends_like_family and (rest[0].is_given or text.startswith(".", rest[0].start + 1)):
        return len(run)
    if first.text.isupper():
        return 0
    if _BEGINS_A_SENTENCE.search(text[max(0, first.start - 4) : first.start]):
        return len(run) if _folded(first.text) in _lists().usual else 0
    return len(run) if first.is_given or first.is_family else 0


_KOREAN = re.compile(
    rf"(?P<cue>(?:이름은|성함은|이름:|성명:|받는 사람:?|예약자:?|name is) ?)?(?<![{_HANGUL}])"
    rf"(?P<name>[{_HANGUL}]{{3}})(?P<title> ?(?:님|씨|고객님|선생님|[과부팀]장|이?라고 합니다))?"
)


def _in_korean(text: str) -> Iterator[tuple[int, int]]:
    """A family name of one syllable, and a given name of two."""
    for match in _KOREAN.finditer(text):
        name = match["name"]
        is_cued = (match["cue"] or match["title"]) and not name.endswith((*_ROLES, *"님은는을를의"))
        if name[0] in _lists().family and (is_cued or name[1:] in _lists().given):
            yield match.span("name")


_JAPANESE = re.compile(
    rf"(?P<cue>(?:名前は|氏名[はが:]|名前:|name is) ?)?(?<![{_KANJI}{_KATAKANA}])"
    rf"(?P<name>[{_KANJI}]{{1,6}}+(?: [{_KANJI}]{{1,3}}+)?|[{_KATAKANA}]{{2,20}}+)"
    r"(?P<title> ?(?:さん|さま|くん|ちゃん|と申します|と言います|といいます))?"
)


def _in_japanese(text: str) -> Iterator[tuple[int, int]]:
    lists = _lists()
    for match in _JAPANESE.finditer(text):
        name = re.sub("(?:様|氏|殿|先生|[部課]長)$", "", match["name"]).rstrip()
        has_title = match["title"] or (match["name"].endswith("様") and len(name) > 1)
        is_cued = (has_title or (match["cue"] and len(name) > 1)) and not name.endswith(_ROLES)
        is_listed = any(
            name[:size] in lists.family and name[size:].strip() in lists.given
            for size in (2, 3)
            if len(name) > size
        )
        is_family = len(name) > 1 and name in lists.family
        if (
            is_cued
            or is_listed
            or (is_family and (name != match["name"] or text.startswith("です", match.end())))
        ):
            yield match.start("name"), match.start("name") + len(name)


_THAI_CUE = re.compile(r"(?P<sure>(?:ผม|ฉัน|หนู|เขา|เธอ)ชื่อ(?:ว่า)?|นามสกุล|นางสาว|name is)|คุณ|นาย|นาง|ชื่อ")
_THAI_NAME = re.compile(rf" ?((?!อะไร)[{_THAI}]{{2,20}}?)(?=ครับ|ค่ะ|คะ|นะ|[^{_THAI}]|\Z)")
_THAI_RUN = re.compile(rf"[{_THAI}]++")


def _in_thai(text: str) -> Iterator[tuple[int, int]]:
    """Thai has no spaces between words, but has one between a given and a family name."""
    lists = _lists()
    for cue in _THAI_CUE.finditer(text):
        start = cue.end() + text.startswith(" ", cue.end())
        end = next((end for end in range(start + 16, start + 2, -1) if text[start:end] in lists.given), 0)
        if not end and cue["sure"] and (name := _THAI_NAME.match(text, start)):
            end = name.end()
        if end := min(end, len(text)):
            family = _THAI_NAME.match(text, end) if text.startswith(" ", end) else None
            is_family = family and (family[1] in lists.family or (cue["sure"] and len(family[1]) < 13))
            yield start, family.end() if family and is_family else end
    for run in _THAI_RUN.finditer(text):
        if (family := _THAI_NAME.match(text, run.end())) and family[1] in lists.family:
            starts = range(max(run.start(), run.end() - 16), run.end() - 2)
            yield from ((start, family.end()) for start in starts if text[start : run.end()] in lists.given)


_AROUND = 24
_ANY = f"\u0386-\u10ff\u3041-\u30fc{_HANGUL}"
_PASSAGE = re.compile(f"[{_ANY}](?:[^{_ANY}]{{0,{2 * _AROUND}}}+[{_ANY}]++)*+")
"""Only these are read, so that one Greek word does not slow a long English text."""
_FINDERS = [
    (re.compile(f"[{letters}]"), find)
    for letters, find in (
        (_CASED + _CASELESS, _in_spaced_scripts),
        (_HANGUL, _in_korean),
        ("\u3041-\u30fa", _in_japanese),
        (_THAI, _in_thai),
    )
]


class NamesInOtherScripts(Recognizer):
    def __init__(self) -> None:
        super().__init__(PERSON)

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for passage in _PASSAGE.finditer(text) if _PASSAGE.search(beyond_ascii(text)) else ():
            offset = max(0, passage.start() - _AROUND)
            around = text[offset : passage.end() + _AROUND]
            for letter, find in _FINDERS:
                for start, end in find(around) if letter.search(passage[0]) else ():
                    yield Span(offset + start, offset + end, PERSON)
