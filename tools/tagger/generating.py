"""Makes training sentences: from the patterns in `text/`, and by varying the public ones."""

import gzip
import importlib
import json
import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from itertools import accumulate
from pathlib import Path

from faker import Faker
from faker.providers.geo import Provider as Geography
from faker.providers.job import Provider as Jobs

from casemill.privacy.lexicon import lexicon, listed
from casemill.privacy.placeholders import MASK
from tools.tagger.data import CHAT, NAME

_COUNTS = {
    "payments": 18_000,
    "bookings": 18_000,
    "people": 26_000,
    "alone": 7_000,
    "labels": 9_000,
    "posts": 10_000,
    "questions": 26_000,
    "commerce": 26_000,
    "code": 22_000,
    "documents": 12_000,
    "amid_other_scripts": 3_000,
}
_SUBJECTS = {"tech": ("tech", "tech", "tech", "coin"), "medical": ("drug", "illness"), "food": ("food",)}
_ON_SUBJECTS, _RECAST = 80_000, 20_000
_ADDRESSES = 400
_ADDRESS_LOCALES = """en_US en_US en_GB en_GB en_AU en_CA en_IN de_DE fr_FR es_ES it_IT nl_NL pt_BR pt_PT
sv_SE da_DK no_NO fi_FI pl_PL cs_CZ hu_HU hr_HR sl_SI ro_RO"""
_FOREIGN, _LANGUAGES = 700, ("de", "es", "fr", "it", "nl", "pt", "lv")
_COPIES = {"nlupp-dev": (3, 30), "wnut17-dev": (4, 8), "bookings-train": (1, 4)}
"""Of a sentence without a name, and of one with. The small sets are the nearest to what assistants are sent."""
_WEIGHTS = {
    **dict.fromkeys(("payments", "bookings", "nlupp-dev", "bookings-train"), (1, 12)),
    "alone": (1, 16),
    "labels": (4, 1),
    "subjects": (2.5, 1.5),
    "code": (3, 1),
    "foreign": (2, 1),
    "documents": (2, 2),
    "wnut17-dev": (3, 2.5),
    "wnut17-train": (2.5, 2),
    "tweets-train": (2, 1.5),
}
"""What a mistake costs in a sentence without a name, and in one with. A payee matters more than a celebrity."""
_MONTHS = "January February March April May June July August September October November December Jan Jun Aug"
_CHOICE, _SLOT = re.compile(r"\(([^()]*)\)"), re.compile(r"\{(\w+)\}")
_LITERALS = str.maketrans("⏎¦⟦⟧⟨⟩", "\n|{}()")
_PLAIN_WORD = re.compile(r"«[^»]*»|\b([a-z]{3,})\b")
_TITLE = re.compile(r"«((?:Mr|Mrs|Ms|Dr|President|Sir|Pope|Prince|Queen|King|St)\b[ .]+)(?=\w)")


def _text(name: str) -> dict[str, str]:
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


class Generator:
    def __init__(self, public: dict[str, list[str]], seed: int) -> None:
        self._public, self._chance = public, random.Random(seed)
        self._patterns = {name: text.strip().split("\n") for name, text in _text("sentences").items()}
        self._slots: dict[str, Callable[[], str]] = self._words() | self._names()

    def sentences(self) -> Iterator[tuple[str, float]]:
        """Each with the weight of a mistake in it."""
        made = {
            kind: [self._typed(self._fill(f"{{{kind}}}")) for _ in range(count)]
            for kind, count in _COUNTS.items()
        }
        made |= {
            "foreign": [*self._foreign()],
            "addresses": [*self._addresses()],
            "subjects": [*self._on_subjects()],
        }
        made |= {name: [*self._varied(name, sentences)] for name, sentences in self._public.items()}
        weighted = [(each, _WEIGHTS.get(kind, (1, 1))["«" in each]) for kind in made for each in made[kind]]
        self._chance.shuffle(weighted)
        while weighted:
            # Some are joined, as in a longer message.
            count = min(len(weighted), 3 if self._chance.random() < 0.12 else 1)
            several, weights = zip(*(weighted.pop() for _ in range(count)), strict=True)
            yield self._partly_redacted(self._chance.choice((" ", ". ", "\n")).join(several)), min(weights)

    def _any(self, words: Sequence[str]) -> Callable[[], str]:
        return lambda: self._chance.choice(words)

    def _mix(self, *weighted: tuple[float, Callable[[], str]]) -> Callable[[], str]:
        weights, makers = zip(*weighted, strict=True)
        totals = list(accumulate(weights))
        return lambda: self._chance.choices(makers, cum_weights=totals)[0]()

    def _words(self) -> dict[str, Callable[[], str]]:
        known, chance, pick, mix = lexicon(), self._chance, self._any, self._mix
        lists = {name: [w.replace("_", " ") for w in text.split()] for name, text in _text("words").items()}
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
            "Term": lambda: _capitalised(term()),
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
            "street": lambda: self._fill(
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

    def _names(self) -> dict[str, Callable[[], str]]:
        known, chance, pick, mix = lexicon(), self._chance, self._any, self._mix
        lists = {name.decode(): sorted(words - known.things) for name, words in known.evidence.items()}
        booked = [NAME.findall(sentence) for sentence in self._public["bookings-train"]]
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
        slots |= {slot: lambda form=form: self._fill(form) for slot, form in forms.items()}
        slots |= {slot.upper(): lambda slot=slot: slots[slot]().upper() for slot in ("first", "last", "full")}
        return slots | {"eponym": lambda: self._fill("({listed_eponym}|{family}|{family})")}

    def _fill(self, pattern: str) -> str:
        count = 1
        while count:
            pattern, count = _CHOICE.subn(lambda choice: self._chance.choice(choice[1].split("|")), pattern)
        return _SLOT.sub(self._slot, pattern)

    def _slot(self, slot: re.Match[str]) -> str:
        if lines := self._patterns.get(slot[1]):
            return self._fill(self._chance.choice(lines))
        return self._slots[slot[1]]()

    def _typed(self, sentence: str) -> str:
        """As someone might type it: in any letter case, with or without typos and a full stop."""
        sentence = re.sub(r"(?<![⏎ ]) +", " ", sentence).strip()
        sentence = re.sub(r" (?=[?,.](?!\w))", "", sentence)
        is_prose, style = not re.search("[⟦⟨=]", sentence), self._chance.random()
        if is_prose and sentence[-1:] not in ".?!" and self._chance.random() < 0.4:
            sentence += self._chance.choice("..?")
        if is_prose and self._chance.random() < 0.15:
            sentence = self._mistyped(sentence)
        if style < (0.25 if is_prose else 0.05):
            sentence = sentence.lower()
        elif is_prose and style < 0.35:
            sentence = _capitalised(NAME.sub(lambda name: name[0].lower(), sentence))
        elif is_prose and style < 0.37:
            sentence = sentence.upper()
        elif is_prose and style < 0.85:
            sentence = _capitalised(sentence)
        return sentence.translate(_LITERALS)

    def _mistyped(self, sentence: str) -> str:
        def slip(match: re.Match[str]) -> str:
            word = match[1]
            if not word or self._chance.random() > 0.2:
                return match[0]
            i, key = self._chance.randrange(1, len(word)), self._chance.choice("aeioustnrlcdmhgy")
            before, after = word[:i], word[i + 1 :]
            swapped = word[: i - 1] + word[i] + word[i - 1] + after
            return self._chance.choice(
                (
                    before + after,
                    before + key + after,
                    before + key + word[i:],
                    before + word[i - 1 :],
                    swapped,
                )
            )

        return _PLAIN_WORD.sub(slip, sentence)

    def _varied(self, name: str, sentences: list[str]) -> Iterator[str]:
        is_chat = name in CHAT
        for sentence in sentences:
            sentence = _TITLE.sub(r"\1«", sentence).replace("» «", " ")
            if name == "tweets-train":  # there, handles count as names
                sentence = re.sub(r"@ ?«([^»]*)»|@ (?=\w)", lambda handle: f"@{handle[1] or ''}", sentence)
            yield sentence
            for _ in range(_COPIES.get(name, (0, 3))["«" in sentence]):
                yield self._another_message(sentence) if is_chat else self._another_post(sentence)
            if "«" not in sentence and self._chance.random() < (0.04 if is_chat else 0.6):
                yield self._with_known_words(sentence)

    def _another_message(self, message: str) -> str:
        message = NAME.sub(lambda n: self._fill("({full}|{name})" if " " in n[1] else "{name}"), message)
        message = self._mistyped(message) if self._chance.random() < 0.4 else message
        return message.lower() if self._chance.random() < 0.45 else message

    def _another_post(self, post: str) -> str:
        forms = ("({first}|{last}|{famous}|{popular}|{name})", "({full}|{full}|{famous})")
        post = NAME.sub(
            lambda n: self._fill(forms[" " in n[1]]) if self._chance.random() < 0.8 else n[0], post
        )
        if (
            style := self._chance.random()
        ) < 0.45:  # the sets put spaces around punctuation, and people do not
            post = re.sub(r" (?=[,.!?:;)]|'\w|n't)|(?<=[(@#]) ", "", post).replace(" ' ", "'")
        elif style < 0.65:
            post = re.sub(r"(?<=[\w»]) ?'(?=\w)", " ' ", post)
        return post.lower() if self._chance.random() < 0.2 else post

    def _with_known_words(self, sentence: str) -> str:
        """A well-known name is one wherever it stands, and a well-known thing is none."""
        words = sentence.split(" ")
        for pattern in ("({known_term}|{known_brand}|{title_of_work}|{group}|{known_place})", "{known_name}"):
            word = self._fill(pattern)
            words[self._chance.randrange(len(words))] = word.lower() if self._chance.random() < 0.15 else word
        return " ".join(words)

    def _on_subjects(self) -> Iterator[str]:
        """Technical, medical and food talk: from patterns, and in the frames of real sentences."""
        slots, pick, counts = self._slots, self._chance.choice, lexicon().counts
        frames = [
            s for each in self._public.values() for s in each if re.fullmatch(r"[A-Za-z ,.?']{20,120}", s)
        ]

        def recast(word: re.Match[str]) -> str:
            is_frame = counts.get(word[0].lower(), 0) > 400_000
            return word[0] if is_frame else self._fill("({it}|{it}|{thing}|{thing}|{do}|{quality}|{named})")

        for number in range(_ON_SUBJECTS + _RECAST):
            subject = pick(("tech", *_SUBJECTS))
            # A word of no subject now and then, since the lists are short.
            thing = self._mix((3, slots[f"{subject}_noun"]), (1, slots["noun"]))
            do = self._mix((3, slots[f"{subject}_verb"]), (1, slots["verb"]))
            slots |= {
                "it": lambda kinds=_SUBJECTS[subject]: self._slots[pick(kinds)](),
                "thing": thing,
                "things": lambda thing=thing: f"{thing()}s",
                "do": do,
                "does": lambda do=do: f"{do()}s",
                "done": lambda do=do: f"{do().removesuffix('e')}ed",
                "doing": lambda do=do: f"{do().removesuffix('e')}ing",
            }
            is_recast = number < _RECAST
            yield self._typed(
                re.sub(r"[A-Za-z']{4,}", recast, pick(frames)) if is_recast else self._fill("{subjects}")
            )

    def _foreign(self) -> Iterator[str]:
        """Words of other languages, which are unknown and yet no names."""
        for language, counts in _vocabularies():
            words = [word for word in sorted(counts, key=counts.get)[-20_000:] if word not in lexicon().given]
            totals = list(accumulate(counts[word] ** 0.85 for word in words))
            invent, new = Inventor(words, self._chance, memory=1), 0.05 if len(words) > 1000 else 0.35
            for _ in range(_FOREIGN):
                drawn = self._chance.choices(words, cum_weights=totals, k=self._chance.randint(2, 14))
                drawn = [invent() if self._chance.random() < new else word for word in drawn]
                if language == "de":
                    drawn = [w.title() if len(w) > 4 and self._chance.random() < 0.4 else w for w in drawn]
                drawn[0] += self._chance.choice(("", "", ","))
                if self._chance.random() < 0.25:
                    drawn.insert(self._chance.randint(1, len(drawn)), self._fill("«{sure} {family}»"))
                yield self._typed(" ".join(drawn))

    def _addresses(self) -> Iterator[str]:
        """Streets and towns are named after people, and are left to the recognizer of addresses."""
        for locale in _ADDRESS_LOCALES.split():
            faker = Faker(locale)
            faker.seed_instance(self._chance.random())
            self._slots |= {"address": faker.address, "lane": faker.street_address, "town": faker.city}
            self._slots["company"] = faker.company
            yield from (self._typed(self._fill("{addressed}")) for _ in range(_ADDRESSES))

    def _partly_redacted(self, sentence: str) -> str:
        """The deep pass reads what the fast pass left."""
        if self._chance.random() > 0.12:
            return sentence

        def mask(name: re.Match[str]) -> str:
            words, hidden = name[1].split(), MASK * 17
            if len(words) > 1 and self._chance.random() < 0.15:
                return f"{hidden} «{words[-1]}»"
            return " ".join([hidden] * len(words)) if self._chance.random() < 0.7 else name[0]

        return re.sub(r"\b\d{3,}\b", MASK * 23, NAME.sub(mask, sentence))


def _vocabularies() -> Iterator[tuple[str, dict[str, int]]]:
    for language in _LANGUAGES:
        stored = files("spellchecker").joinpath(f"resources/{language}.json.gz").read_bytes()
        yield language, json.loads(gzip.decompress(stored))
    for language, words in _text("languages").items():
        yield language, dict.fromkeys(words.split(), 1)


def _capitalised(text: str) -> str:
    start = text.startswith("«") + 1
    return text[:start].upper() + text[start:]


def _of_faker(provider: str, lists: str, locale: str) -> list[str]:
    source = importlib.import_module(f"faker.providers.{provider}.{locale}").Provider
    return [each for name in lists.split("|") for each in getattr(source, name)]
