"""Chinese names: a family name and one or two characters, where the word boundaries or a cue agree."""

import re
from collections.abc import Iterator, Sequence

from casemill.privacy.lexicon import word_lists
from casemill.privacy.recognizers.base import Recognizer
from casemill.privacy.spans import HAN, PERSON, Span

_WORDS = word_lists("chinese")
_COMMON, _PLAIN, _OTHER = (
    "".join(_WORDS[f"{kind}_surnames"].split()) for kind in ("common", "plain", "other")
)
_GIVEN, _PLAIN_GIVEN = ("".join(_WORDS[kind].split()) for kind in ("given", "plain_given"))
_COMPOUND = "|".join(_WORDS["compound_surnames"].split())
_NOT_NAMES = frozenset(_WORDS["not_names"].split())
_SURNAME = f"(?:{_COMPOUND}|[{_COMMON}{_OTHER}])"
_TITLES = "先生|女士|小姐|太太|老师|经理|医生|大夫|师傅|同学|律师|主任|教授|阿姨"
_CUES = (
    r"我叫|名叫|[他她]叫|名字[是叫]|姓名|[收寄发取][件货款]人|[联持申负乘投][系卡请责机车保]人|入住人"
    r"|户名|户主|开户人|患者|署名|预[订定约]人|[收付]款方|[受被]?[益保]人(?=[是为:])"
)
_INTRODUCTIONS = "[我他她名子儿公婆爸妈友事]叫|姓名[是为:]|名字[是叫]"
_WEAK_CUES = (
    r"我是|本人|客户|乘客|旅客|用户|同事|朋友|儿子|女儿|老公|老婆|妻子|丈夫|[妈爸][妈爸]?|[母父]亲|转告"
    r"|通知|联系|告诉|提醒|邀请|谢谢|感谢|请问|[让找叫给跟和帮替由@、]"
)
_BEFORE_CUE = re.compile(
    r"的(?:名[字义下]|订单|预[订约]|账[户号]|余额|电话|手机号|邮箱|地址|护照|身份证|生日|[爸妈父母])|[你您]好|在吗"
    r"|说(?![明法])|告诉我|负责|来过|[转汇付](?:了|账|\d)"
)
_FUNCTION = "的了是在和与及跟给把被让就都也还要说吗呢吧啊呀我你他她们这那请想会已没不"

_CUED = re.compile(
    rf"(?:{_CUES})[是为叫:\s]{{0,3}}(?:[改换][成为])?({_SURNAME}(?:(?![{_FUNCTION}])[{HAN}]){{1,2}})"
)
# Where the clause ends with it, a name may be an ordinary word or have no Chinese family name.
_INTRODUCED = re.compile(
    rf"(?:{_INTRODUCTIONS}) ?"
    rf"({_SURNAME}(?:(?![{_FUNCTION}])[{HAN}]){{1,2}}(?![{HAN}·])|[{HAN}]{{2,6}}·(?:(?![{_FUNCTION}])[{HAN}·]){{2,8}})"
)
_TITLED = re.compile(
    rf"({_SURNAME}[{_GIVEN}]{{0,2}}?)(?:{_TITLES})|([{_PLAIN}周黄林])总(?![是共计结体部额价])|姓"
    rf"({_SURNAME})(?![{_GIVEN}])"
)
_TITLE = re.compile(f"{_TITLES}|总|姓")
# These two take their first character and then look back at it: `re` skips quickly only to a plain class.
_CANDIDATE = re.compile(
    rf"[{_COMMON}{_OTHER}{''.join(each[0] for each in _COMPOUND.split('|'))}](?=[{HAN}]?[{_GIVEN}]|..[{_GIVEN}])"
    rf"(?<=(?=({_SURNAME})([{_GIVEN}]{{2}}|(?![{_FUNCTION}])[{HAN}][{_GIVEN}]|[{_GIVEN}]"
    rf"(?:(?![{_FUNCTION}])[{HAN}])?)).)"
)
_NICKNAME = re.compile(
    rf"[小老阿{_PLAIN_GIVEN}{_PLAIN}](?:(?<=[小老阿])[{_PLAIN}周黄林]|(?<=[小阿])[{_PLAIN_GIVEN}]"
    rf"|(?<=([{_PLAIN_GIVEN}]))\1|(?<=[{_PLAIN_GIVEN}{_PLAIN}])(?=[哥姐叔]))"
)
_AFTER_CUE = re.compile(rf"(?:{_WEAK_CUES})[:\s]?\Z")
_NAMES_A_PLACE = re.compile(
    r"[园洞殿庄村峡苑岛湾寺塔桥门]|.(?:[路街镇村站店]|大[厦街道]|[酒饭总分门]店|公园|故居|纪念馆"
    r"|博物馆|美术馆|餐厅|宾馆|小区|景区|[烤火][鸭锅])"
)
_CLAUSE = re.compile(f"[{HAN}]{{2,200}}")
_WHOLE = re.compile(rf"{_SURNAME}[{HAN}]{{1,2}}|[{HAN}]{{1,6}}·[{HAN}·]{{1,10}}")
_PREPOSITIONS = "和向"
_LOOSE_TAGS = ("n", "ng", "nr", "ns", "nz", "a", "ag", "g", "zg", "x", "j", "vg")
_GRAMMAR_TAGS = ("c", "d", "p", "r")
_NAME_TAGS = ("nr", "nrfg", "nrt")


def _tagged(text: str) -> list[tuple[str, str]]:
    # Imported late: its dictionary takes half a second to load, and English traffic never needs it.
    import rjieba

    return rjieba.tag(text, False)


def is_chinese_name(value: str) -> bool:
    """For a value that stands alone."""
    if not _WHOLE.fullmatch(value) or value in _NOT_NAMES:
        return False
    words = _tagged(value)
    if len(words) == 1:
        return words[0][1] in _NAME_TAGS
    return len(words[0][0]) == 1 or all(character in _GIVEN for character in value[-2:])


def _is_plain(given: str) -> bool:
    """Two characters of given names, one of which is used for little else."""
    return len(given) == 2 and all(c in _GIVEN for c in given) and any(c in _PLAIN_GIVEN for c in given)


class CuedChineseNames(Recognizer):
    def __init__(self) -> None:
        # A trigger cannot look ahead.
        trigger = f"{_CUES.replace('(?=', '(')}|{_INTRODUCTIONS}"
        super().__init__(PERSON, trigger=trigger, chinese=True)

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for cued in _CUED.finditer(text):
            if length := _cued_length(text[cued.start(1) : cued.end(1) + 3], len(cued[1])):
                yield Span(cued.start(1), cued.start(1) + length, PERSON)
        for introduced in _INTRODUCED.finditer(text):
            if introduced[1] not in _NOT_NAMES:
                yield Span(*introduced.span(1), PERSON)


class ChineseNames(Recognizer):
    def __init__(self) -> None:
        super().__init__(PERSON, chinese=True)

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for clause in _CLAUSE.finditer(text):
            words = clause[0]
            if _CANDIDATE.search(words) or _NICKNAME.search(words) or _TITLE.search(words):
                yield from _Clause(text, clause).names()


def _cued_length(ahead: str, longest: int) -> int:
    """A name's last character may instead begin the next word, as in 联系人王芳电话."""
    words = _tagged(ahead)
    first, tag = words[0]
    if len(first) > 1 and tag not in _NAME_TAGS and first[1] not in _GIVEN and len(first) <= longest:
        return 0
    following = _tagged(ahead[longest - 1 :])[0][0]
    begins_a_word = (
        longest > 2 and len(following) > 1 and (ahead[longest - 1] not in _GIVEN or len(first) == longest - 1)
    )
    return longest - 1 if begins_a_word else longest


class _Clause:
    """A run of Chinese characters, cut into the dictionary's words."""

    def __init__(self, text: str, clause: re.Match[str]) -> None:
        self._text, self._offset, self._clause = text, clause.start(), clause[0]
        self._words: dict[int, tuple[str, str]] = {}
        position = 0
        for word in _tagged(self._clause):
            self._words[position] = word
            position += len(word[0])
        self._words[position] = ("", "")

    def names(self) -> Iterator[Span]:
        found = [(match.start(), self._end_of_name(match)) for match in _CANDIDATE.finditer(self._clause)]
        for match in _TITLED.finditer(self._clause) if _TITLE.search(self._clause) else ():
            start, end = match.span(match.lastindex or 0)
            word, tag = self._words.get(match.start(), ("", ""))
            is_word = len(word) > 1 and tag not in _NAME_TAGS and start + len(word) == end
            if word and not is_word and match[0] not in _NOT_NAMES and match[0][0] not in _PREPOSITIONS:
                found.append((start, end))
        for match in _NICKNAME.finditer(self._clause):
            if match.start() in self._words and match.end() in self._words and match[0] not in _NOT_NAMES:
                found.append(match.span())
        return (Span(self._offset + start, self._offset + end, PERSON) for start, end in found if end)

    def _end_of_name(self, candidate: re.Match[str]) -> int:
        start, (surname, given) = candidate.start(), candidate.groups()
        if start not in self._words or self._words[start][0] in _NOT_NAMES:
            return 0
        for size in range(len(given), 0, -1):
            end = start + len(surname) + size
            if self._clause[start:end] in _NOT_NAMES:
                return 0
            if end in self._words and self._is_name(start, surname, given[:size]):
                return 0 if _NAMES_A_PLACE.match(self._clause, end - 1) else end
        return 0

    def _is_name(self, start: int, surname: str, given: str) -> bool:
        """Weighs the evidence of the characters, the dictionary and the words before."""
        word, tag = self._words[start]
        whole = word == surname + given
        if len(word) > len(surname) and tag not in _NAME_TAGS and not (whole and _is_plain(given)):
            return False
        usual = sum(map(_GIVEN.__contains__, given))
        following, role = self._words.get(start + len(surname), ("", ""))
        if len(given) == 2 and following == given and role in _GRAMMAR_TAGS:  # 電池可以
            return False
        if usual < len(given) and not whole and not self._is_loose(start + len(surname), given):
            return False
        if surname in _PREPOSITIONS and not whole:
            return False
        position = self._offset + start
        score = (
            (2 if len(surname) > 1 or surname in _PLAIN else 1 if surname in _COMMON else 0)
            + (given[0] in _PLAIN_GIVEN or given[-1] in _PLAIN_GIVEN)
            + (usual == 2)
            - (usual < len(given))
            + 2 * (whole and len(given) == 2)
            + bool(_AFTER_CUE.search(self._text, max(0, position - 4), position))
            + bool(_BEFORE_CUE.match(self._text, position + len(surname + given)))
        )
        return score >= 2

    def _is_loose(self, start: int, given: str) -> bool:
        """Whether the characters belong to no ordinary word, and are no verbs or the like themselves."""
        tags = (
            self._words.get(start + i, ("", ""))
            for i, character in enumerate(given)
            if character not in _GIVEN
        )
        return len(given) == 2 and all(len(word) == 1 and tag in _LOOSE_TAGS for word, tag in tags)
