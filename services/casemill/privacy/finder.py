"""Runs the recognizers over a decoded text."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from casemill.privacy import spans
from casemill.privacy.analyzer import Analyzer, SecondLook
from casemill.privacy.answers import answered
from casemill.privacy.base64_text import is_amid_noise
from casemill.privacy.lexicon import lexicon
from casemill.privacy.name_words import kind_of
from casemill.privacy.placeholders import MASK, masked
from casemill.privacy.plugins import plugged_in
from casemill.privacy.plugins.ner_models import NerModel
from casemill.privacy.recognizers import built_in
from casemill.privacy.recognizers.base import Scanner
from casemill.privacy.recognizers.custom import any_of, from_rules
from casemill.privacy.recognizers.field_keys import fields_of
from casemill.privacy.recognizers.names import Names, is_handle
from casemill.privacy.rules import Rules
from casemill.privacy.spans import Span, Unredactable, merge
from casemill.privacy.tagger.tagging import tagger

_NAMES = (spans.PERSON, spans.USERNAME)
_SHORT = 16_000
_UNMASKED = re.compile(rf"[^{MASK}\s,](?:[^{MASK}]*[^{MASK}\s,])?")
_TOUCHING = re.compile(r"[/@]|(?=[\0-\u0dff])\w")
_UNSPACED = "\u0e00"
"""From Thai on, scripts put no space after a name."""
_URL_USER = re.compile(r"://[^\s/@]{0,64}:\Z")


@cache
def _built_in_scanner() -> Scanner:
    """Without the tagger, which reads many texts at once."""
    return Scanner([each for each in built_in() if not isinstance(each, Names)])


class Finder:
    def __init__(self, rules: Rules, models_dir: Path) -> None:
        self._scanner = _built_in_scanner()
        self._custom = from_rules(rules)
        self._allowed = re.compile(any_of(rules.allow)) if rules.allow else None
        plugins = plugged_in(rules.plugins, models_dir)
        self._ner_models = [each for each in plugins if isinstance(each, NerModel)]
        self._analyzer = Analyzer(self._fast, [*plugins, SecondLook(tagger().more_names)])

    def names_in(self, texts: Sequence[str]) -> list[list[Span]]:
        """Here and below, a text's placeholders must be masked."""
        return tagger().names_in(texts)

    def find(self, text: str, deep: bool, names: list[Span] | None = None) -> list[Span]:
        """`names` are the text's own from `names_in`, if that has been asked."""
        if deep:
            return self.settle(text, self._analyzer.spans(text))
        if not (found := self._fast(text, names)):
            return found
        if len(text) <= _SHORT:
            found += list(_repeated_names(text, found))
        return self.settle(text, found)

    def _fast(self, text: str, names: list[Span] | None = None) -> list[Span]:
        found = [span for recognizer in self._custom for span in recognizer.spans(text, ())]
        found += self._scanner.spans(text)
        found += tagger().names(text) if names is None else names
        if found and "://" in text:
            found = [span for span in found if span.type != spans.EMAIL or not _is_host(text, span)]
        return found

    def in_identifier(self, value: str) -> bool:
        """Whether an id holds personal data. One word, such as the model name `Mia`, is not enough."""
        try:
            found = self.find(masked(value), deep=False)
        except Unredactable:
            return True
        return any(
            type_ != spans.PERSON or not value.isascii() or _is_more_than_a_word(value[start:end])
            for start, end, type_ in found
        )

    def answered(self, question: str, text: str) -> Iterable[Span]:
        return answered(question, text)

    def forget(self) -> None:
        kind_of.cache_clear()
        fields_of.cache_clear()
        tagger().forget()
        for model in self._ner_models:
            model.forget()

    def settle(self, text: str, found: Iterable[Span]) -> list[Span]:
        """Merged, and without placeholders and allowed phrases."""
        if self._allowed:
            allowed = [match.span() for match in self._allowed.finditer(text)]
            found = [
                span
                for span in found
                if not (index := bisect_right(allowed, (span.start, len(text))))
                or allowed[index - 1][1] < span.end
            ]
        merged = [s for s in merge(found) if s.type not in _NAMES or not is_amid_noise(text, s.start, s.end)]
        if MASK not in text:
            return merged
        return [
            Span(*part.span(), s.type) for s in merged for part in _UNMASKED.finditer(text, s.start, s.end)
        ]


def _is_more_than_a_word(name: str) -> bool:
    """Ids such as `acme-eu` give the tagger no sentence to go by, so the lists decide about those."""
    return " " in name or is_handle(name)


def _is_host(text: str, span: Span) -> bool:
    """In `postgres://app:secret@db.example.com`, what looks like an e-mail address is a password and a host."""
    return bool(_URL_USER.search(text, max(0, span.start - 70), span.start))


def _repeated_names(text: str, found: Iterable[Span]) -> Iterator[Span]:
    """`Pellingham` after `Mr. Pellingham`. Each name takes a search, so long texts leave this to the deep pass."""
    known = lexicon()
    names = " ".join([text[start:end] for start, end, type_ in found if type_ == spans.PERSON]).split()
    for word, times in Counter(names).items():
        if len(word) < 3 or text.count(word) <= times or not known.is_distinctive(word.lower()):
            continue
        if word in known.counts and word not in known.given:  # in lower case, as `canary` may be
            continue
        start = -1
        while (start := text.find(word, start + 1)) >= 0:
            end = start + len(word)
            if word[0] >= _UNSPACED or not _TOUCHING.search(
                text[max(0, start - 1) : start] + text[end : end + 1]
            ):
                yield Span(start, end, spans.PERSON)
