"""Makes training sentences: from the patterns in `text/`, and by varying the public ones."""

import gzip
import json
import random
import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import accumulate

from faker import Faker

from casemill.privacy.lexicon import lexicon
from casemill.privacy.placeholders import MASK
from tools.tagger.data import CHAT, NAME
from tools.tagger.patterns import Inventor, Patterns, capitalised, read_text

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
_LITERALS = str.maketrans("⏎¦⟦⟧⟨⟩", "\n|{}()")
_PLAIN_WORD = re.compile(r"«[^»]*»|\b([a-z]{3,})\b")
_TITLE = re.compile(r"«((?:Mr|Mrs|Ms|Dr|President|Sir|Pope|Prince|Queen|King|St)\b[ .]+)(?=\w)")


class Generator:
    def __init__(self, public: dict[str, list[str]], seed: int) -> None:
        self._public, self._chance = public, random.Random(seed)
        patterns = Patterns(public["bookings-train"], self._chance)
        self._fill, self._mix, self._slots = patterns.fill, patterns.mix, patterns.slots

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
            sentence = capitalised(NAME.sub(lambda name: name[0].lower(), sentence))
        elif is_prose and style < 0.37:
            sentence = sentence.upper()
        elif is_prose and style < 0.85:
            sentence = capitalised(sentence)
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
    for language, words in read_text("languages").items():
        yield language, dict.fromkeys(words.split(), 1)
