"""Fills the patterns in `text/`, in which `(a|b)` is a choice and `{name}` a slot for a word or a name."""

import importlib
import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path

from faker.providers.geo import Provider as Geography
from faker.providers.job import Provider as Jobs

from casemill.privacy.lexicon import lexicon, listed
from tools.tagger.data import NAME

_MONTHS = "January February March April May June July August September October November December Jan Jun Aug"
_CHOICE, _SLOT = re.compile(r"\(([^()]*)\)"), re.compile(r"\{(\w+)\}")


def read_text(name: str) -> dict[str, str]:
    return tomllib.loads((Path(__file__).parent / "text" / f"{name}.toml").read_text("utf-8"))


class Inventor:
    """Makes up words that sound like the given ones."""

    def __init__(self, words: Sequence[str], chance: random.Random, memory: int) -> None:
        self._chance, self._memory = chance, memory
        self._next = defaultdict(list)
        for word in words:
            padded = f"{'^' * memory}{word.lower()}$"
            for i in range(len(word) + 1):
                self._next[padded[i : i + memory]].append(padded[i + memory])

    def __call__(self) -> str:
        while True:
            word = "^" * self._memory
            while word[-1] != "$":
                word += self._chance.choice(self._next[word[-self._memory :]])
            word = word.strip("^$")
            if 3 < len(word) < 13 and word.isalpha() and word not in lexicon().counts:
                return word


class Patterns:
    def __init__(self, bookings: list[str], chance: random.Random) -> None:
        """The names in the sentences of `bookings` are among those that it uses."""
        self._chance = chance
        self._patterns = {name: text.strip().split("\n") for name, text in read_text("sentences").items()}
        self.slots: dict[str, Callable[[], str]] = self._words() | self._names(bookings)

    def _any(self, words: Sequence[str]) -> Callable[[], str]:
        return lambda: self._chance.choice(words)

    def mix(self, *weighted: tuple[float, Callable[[], str]]) -> Callable[[], str]:
        weights, makers = zip(*weighted, strict=True)
        totals = list(accumulate(weights))
        return lambda: self._chance.choices(makers, cum_weights=totals)[0]()

    def _words(self) -> dict[str, Callable[[], str]]:
        known, chance, pick, mix = lexicon(), self._chance, self._any, self.mix
        lists = {
            name: [w.replace("_", " ") for w in text.split()] for name, text in read_text("words").items()
        }
        slots = {name: pick(words) for name, words in lists.items()}
        plain = sorted(word for word in known.ordinary if word.isalpha() and not known.lists_with(word))
        word = pick([each for each in plain if known.counts.get(each, 0) > 1500])
        rare = pick([each for each in plain if known.counts.get(each, 0) < 200])
        terms = [each for kind in ("tech", "drug", "illness", "food", "coin") for each in lists[kind]]
        slots |= {"known_term": pick(terms), "known_brand": slots["brand"], "word": word}
        for kind in ("tech", "drug", "illness", "food", "coin", "brand"):
            invent = Inventor(lists[kind], chance, memory=2)
            other = rare if kind in ("illness", "food", "drug") else lambda: word()[:5] + word()
            new = mix((3, invent), (2, other))
            titled = 1 if kind == "brand" else 0.6 if kind in ("tech", "coin") else 0.2
            slots[kind] = mix(
                (6, slots[kind]), (4 * titled, lambda new=new: new().title()), (4 - 4 * titled, new)
            )
        cities = sorted({place[2] for place in Geography.land_coords})
        known_place = mix((1, pick(cities)), (1, pick(_of_faker("address", "countries|states", "en_US"))))
        town = Inventor(cities, chance, memory=2)
        term = mix(
            *((n, slots[k]) for k, n in {"tech": 4, "drug": 2, "illness": 2, "food": 3, "coin": 1}.items())
        )
        any_word = mix((3, word), (1, pick(sorted(known.ordinary & known.surnames))), (2, rare))
        things = pick(sorted(listed("things")))
        return slots | {
            "term": mix((14, term), (1, lambda: f"{term()} {word()}"), (1, lambda: things().title())),
            "Term": lambda: capitalised(term()),
            "tech_word": lambda: slots["tech"]().lower().replace(" ", "_"),
            "clipped": lambda: word()[: chance.randint(2, 5)],
            "Syllable": lambda: slots["syllable"]().title(),
            "rare": rare,
            "short": pick([each for each in plain if len(each) < 7 and known.counts.get(each, 0) > 8000]),
            "any_word": any_word,
            "Any": lambda: any_word().title(),
            "Word": lambda: word().title(),
            "Everyday": pick([each.title() for each in plain if known.counts.get(each, 0) > 20_000]),
            "CAPS": lambda: chance.choice((word(), word()[:3], rare()[:4])).upper(),
            "noun": pick([w for w in plain if f"{w}'s" in known.counts and known.counts.get(w, 0) > 150]),
            "verb": pick([w for w in plain if known.counts.get(f"{w.removesuffix('e')}ing", 0) > 300]),
            "known_place": known_place,
            "namesake": pick([each.title() for each in sorted(known.borrowed)]),
            "place": mix((5, known_place), (2, lambda: things().title()), (3, lambda: town().title())),
            "street": lambda: self.fill(
                "({eponym} (Street|Road|Ave|Lane|Close|Drive|St|Way)|(Rue|Via|Calle|Rua) {eponym}|{place} {n})"
            ),
            "job": pick([job.split(",")[0] for job in Jobs.jobs]),
            "month": pick(_MONTHS.split()),
            "year": lambda: "2020",
            "n": pick(["1", "1", "10", "10", "100", "1000"]),
            "code": pick(["AB1234", "A-1000", "x1f9c", "10000000", "v1.2", "ORD_100", "E10"]),
            "famous": lambda famous=slots["famous"]: f"«{famous()}»",
            "listed_eponym": slots["eponym"],
        }

    def _names(self, bookings: list[str]) -> dict[str, Callable[[], str]]:
        known, chance, pick, mix = lexicon(), self._chance, self._any, self.mix
        lists = {name.decode(): sorted(words - known.things) for name, words in known.evidence.items()}
        booked = [NAME.findall(sentence) for sentence in bookings]
        pairs = [names for names in booked if len(names) == 2]
        invented = Inventor(lists["is surname"], chance, memory=3)
        first = mix(
            (4, pick(lists["is given"])),
            (4, pick(lists["is Western given"])),
            (3, pick(lists["is popular given"])),
            (1, pick(sorted(listed("given_words") | known.borrowed))),
            (1, pick([pair[0] for pair in pairs])),
            (3, Inventor(lists["is Western given"], chance, memory=3)),
            (3, Inventor(lists["is given"], chance, memory=2)),
        )
        surname = mix(
            (5, pick(lists["is surname"])),
            (3, pick(lists["is popular surname"])),
            (2, pick([pair[1] for pair in pairs])),
            (7, invented),
            (0.7, pick(sorted(word for word in known.seldom if word.isalpha() and len(word) < 9))),
            (0.3, lambda: invented()[:3]),
        )
        last = mix((30, surname), (1, lambda: f"{surname()}-{surname()}"))
        # After a given name, nearly any noun can be a family name.
        noun = pick(
            [w for w in sorted(known.ordinary) if f"{w}'s" in known.counts and known.counts.get(w, 0) > 49]
        )
        popular, wordy = pick(lists["is popular given"]), pick(sorted(listed("given_words")))
        sure = pick(sorted(known.given & known.evidence[b"is Western given"]))
        slots = {
            "given": lambda: first().title(),
            "family": lambda: last().title(),
            "any_family": mix((10, lambda: last().title()), (1, lambda: noun().title())),
            "popular": lambda: f"«{popular().title()}»",
            "sure": lambda: sure().title(),
            "wordy": lambda: wordy().title(),
            "initial": pick("ABCDEFGHJKLMNPRSTW"),
        }
        forms = {
            "first": "«{given}»",
            "last": "«{family}»",
            "initials": "«{initial}.(| {initial}.|{initial}.)»",
            "full": f"({'{western}|' * 30}«{{pinyin_surname}} {{pinyin_given}}»|«{{pinyin_given}} {{pinyin_surname}}»)",
            "known_name": "({famous}|{famous}|{famous}|{popular}|«{sure}»|«{sure} {family}»)",
            "pinyin_given": "{Syllable}(|{syllable}|{syllable})",
            "western": "«{given} ((||||{given} )|||(||{initial}. |{initial} |(|||van |de |van der |von |da |al )))"
            "{any_family}»",
            "name": "({full}|{full}|{full}|{full}|{first}|{first}|{first}|{last})",
        }
        slots |= {slot: lambda form=form: self.fill(form) for slot, form in forms.items()}
        slots |= {slot.upper(): lambda slot=slot: slots[slot]().upper() for slot in ("first", "last", "full")}
        return slots | {"eponym": lambda: self.fill("({listed_eponym}|{family}|{family})")}

    def fill(self, pattern: str) -> str:
        count = 1
        while count:
            pattern, count = _CHOICE.subn(lambda choice: self._chance.choice(choice[1].split("|")), pattern)
        return _SLOT.sub(self._slot, pattern)

    def _slot(self, slot: re.Match[str]) -> str:
        if lines := self._patterns.get(slot[1]):
            return self.fill(self._chance.choice(lines))
        return self.slots[slot[1]]()


def capitalised(text: str) -> str:
    start = text.startswith("«") + 1
    return text[:start].upper() + text[start:]


def _of_faker(provider: str, lists: str, locale: str) -> list[str]:
    source = importlib.import_module(f"faker.providers.{provider}.{locale}").Provider
    return [each for name in lists.split("|") for each in getattr(source, name)]
