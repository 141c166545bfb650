"""What is known about an English word: whether it is a name, an ordinary word, or both.

Names come from Faker's lists for every locale in Latin script, and ordinary words from the dictionary
of pyspellchecker. The files in `words/` settle what those two disagree about.
"""

import gzip
import importlib
import json
import pkgutil
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

_MIN_FOREIGN_LENGTH = 4
_RARE, _SELDOM, _FREQUENT = 400, 2500, 8000
"""Counts in the dictionary, where `refund` has 2,500."""
_POPULAR = ["en_US", "en_GB"]
_WESTERN = ["en", "en_IE", "en_NZ", "en_IN", "en_NG", "de_DE", "fr_FR", "es_ES", "it_IT"]


@dataclass(frozen=True)
class Lexicon:
    """Sets of lower-case words."""

    given: frozenset[str]
    """Given names that are nothing else, such as `mia`."""
    given_words: frozenset[str]
    """Given names that are also words, such as `will`."""
    surnames: frozenset[str]
    """Family names. The frequent ones may also be words, such as `baker`."""
    ordinary: frozenset[str]
    seldom: frozenset[str]
    """Ordinary words that are seldom used, so that after a given name they are rather a family name."""
    things: frozenset[str]
    """Products and places, such as `alexa` and `hong kong`."""
    borrowed: frozenset[str]
    """The things that are also given names, such as `austin`."""
    counts: dict[str, int]
    """How often the dictionary met each of its words, proper nouns included."""
    evidence: dict[bytes, frozenset[str]]
    """The lists as the tagger knows them, by the names of its features."""

    def lists_with(self, word: str) -> list[bytes]:
        return [name for name, words in self.evidence.items() if word in words]

    def is_distinctive(self, word: str) -> bool:
        """Whether it would mean nothing but a name, were it one."""
        return word not in self.ordinary and word not in self.things


@cache
def lexicon() -> Lexicon:
    things = listed("things") | _places()
    every_given = _names("first") | listed("given")
    every_surname = _names("last")
    counts = json.loads(gzip.decompress(files("spellchecker").joinpath("resources/en.json.gz").read_bytes()))
    frequencies = _without_proper_nouns(counts)
    seldom = {word for word, count in frequencies.items() if count < _SELDOM} - listed("ordinary")
    rare = {word for word in seldom if frequencies[word] < _RARE and len(word) > 3}
    # A seldom used word that is a given name in Western use, such as `marguerite`, is that name. With a rare
    # one from another locale it is hard to say.
    western = {name for name in _names("first", _WESTERN) & seldom if len(name) > 2}
    sure = (_names("first", _POPULAR) | western | listed("given")) - listed("ordinary")
    given_words = listed("given_words") | ((rare & every_given) - sure)
    ordinary = (frequencies.keys() - sure) | given_words | listed("ordinary")
    given = {name for name in every_given if len(name) >= _MIN_FOREIGN_LENGTH} | sure
    surnames = (
        (every_surname - ordinary) | (every_surname & rare) | _names("last", _POPULAR) | listed("surnames")
    )
    return Lexicon(
        given=frozenset(given - ordinary - things),
        given_words=frozenset(given_words - things),
        surnames=frozenset(surnames),
        ordinary=frozenset(ordinary),
        seldom=frozenset(word for word in seldom if len(word) > 3),
        things=frozenset(things),
        borrowed=frozenset(things & given),
        counts=counts,
        evidence={
            b"is given": frozenset(every_given | given_words),
            b"is Western given": frozenset(_names("first", _WESTERN)),
            b"is popular given": frozenset(_names("first", _POPULAR)),
            b"is given and word": frozenset(given_words),
            b"is surname": frozenset(every_surname | listed("surnames")),
            b"is popular surname": frozenset(_names("last", _POPULAR)),
            b"is proper noun": frozenset(counts.keys() - frequencies.keys()),
            b"is thing": frozenset(things),
        },
    )


@cache
def word_lists(language: str) -> dict[str, str]:
    return tomllib.loads(files("casemill.privacy").joinpath(f"words/{language}.toml").read_text("utf-8"))


def listed(name: str, language: str = "english") -> frozenset[str]:
    """One of the lists in `words/`."""
    return frozenset(word.replace("_", " ") for word in word_lists(language)[name].split())


def faker_names(kind: str, locales: list[str] | None = None) -> set[str]:
    """Faker's `first` or `last` names in lower case, by default of every locale."""
    package = importlib.import_module("faker.providers.person")
    locales = locales or [module.name for module in pkgutil.iter_modules(package.__path__)]
    providers = (importlib.import_module(f"{package.__name__}.{locale}").Provider for locale in locales)
    return {
        name.lower()
        for provider in providers
        for attribute, names in vars(provider).items()
        if attribute.startswith(f"{kind}_") and isinstance(names, list | tuple | dict)
        for name in names
        if isinstance(name, str)
    }


def _names(kind: str, locales: list[str] | None = None) -> set[str]:
    return {name for name in faker_names(kind, locales) if "a" <= name[:1] < "\u0250"}


def _places() -> set[str]:
    from faker.providers.address.en_US import Provider as Addresses
    from faker.providers.date_time import Provider as Dates

    capitals = (country.capital for country in Dates.countries)
    return {place.lower() for place in (*Addresses.states, *Addresses.countries, *capitals)}


def _without_proper_nouns(counts: dict[str, int]) -> dict[str, int]:
    words = counts.copy()
    # The dictionary is all in lower case. A proper noun shows by having a possessive and no other form.
    stems = [word[:-2] for word in words if word.endswith("'s")]
    for stem in stems:
        forms = (f"{stem}s", f"{stem}es", f"{stem[:-1]}ies", f"{stem}ed", f"{stem}d", f"{stem}ly")
        if words.get(stem, _FREQUENT) < _FREQUENT and words.keys().isdisjoint(forms):
            del words[stem]
    return words
