"""The words by which a topic is known. Only words that many people wrote are ever shown."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from casemill.lib.text.language import COMMON_WORDS
from casemill.lib.text.terms import STEM_CHARS
from casemill.lib.text.words import chinese_names, fold, words

MIN_PEOPLE = 10
_MIN_IN_TOPIC, _MOST_WORDS = 3, 8
_CHATTER = """
    about all also any are asap been but can could did didn doesn don from get got had hello help her hey
    his isn just know like may need now our out please question quick quickly she should some sorry tell
    than thank thanks their them then there these they too urgent want wasn way were which who won would yes
    you
    你好 您好 请问 谢谢 可以 一个 一下 什么 怎么 这个 那个 我们 我想 帮我 好的 没有 就是 还是 一家 麻烦
"""
_FILLERS = frozenset(_CHATTER.split()).union(*COMMON_WORDS.values())
_INSIDE_A_SENTENCE = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")


class Question(NamedTuple):
    text: str
    person: int
    """Its user, or else its session, or else the request."""
    has_user: bool


def words_of_groups(questions: Sequence[Question], places: Sequence[str]) -> dict[str, list[str]]:
    """For each group, the words that set it apart, the most telling first."""
    bags = [{w for w in words(each.text) if _may_name(w)} for each in questions]
    shared = _shared(questions, bags)
    everywhere, sizes = Counter(word for bag in bags for word in bag), Counter(places)
    within = defaultdict[str, Counter[str]](Counter)
    for place, bag in zip(places, bags, strict=True):
        within[place].update(bag & shared)

    def telling(place: str) -> list[str]:
        def score(word: str) -> float:
            share = within[place][word] / sizes[place]
            return share * math.log1p(share * len(bags) / everywhere[word])

        often = (word for word, count in within[place].items() if count >= _MIN_IN_TOPIC)
        by_stem: dict[str, str] = {}
        for word in sorted(often, key=lambda word: (-score(word), word)):
            by_stem.setdefault(word.removesuffix("s")[:STEM_CHARS], word)
        return list(by_stem.values())[:_MOST_WORDS]

    return {place: telling(place) for place in sizes}


def _may_name(word: str) -> bool:
    return word.isalpha() and len(word.encode()) > 2 and len(word) > 1 and word not in _FILLERS


def _shared(questions: Sequence[Question], bags: Sequence[set[str]]) -> set[str]:
    """Requests without a user may all be one person's, so they cannot vouch for what looks like a name."""
    people, users, as_name = defaultdict(set), defaultdict(set), Counter[str]()
    for question, bag in zip(questions, bags, strict=True):
        names = chinese_names(question.text) if not question.text.isascii() else set()
        as_name.update(names | set(map(fold, _INSIDE_A_SENTENCE.findall(question.text))))
        for word in bag:
            people[word].add(question.person)
            if question.has_user:
                users[word].add(question.person)
    return {
        word
        for word, writers in people.items()
        if len(users[word] if as_name[word] > len(writers) / 4 else writers) >= MIN_PEOPLE
    }
