"""The deep pass's addition: names that no list holds, found by spaCy from their context."""

import re
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import spacy
from numpy.typing import NDArray
from spacy.tokens import Doc

from casemill.lib.errors import Unavailable
from casemill.privacy.lexicon import lexicon
from casemill.privacy.memo import Memo
from casemill.privacy.model_files import model_folder
from casemill.privacy.name_words import CAPITALISED, Kind, is_used_as_a_thing, kind_of, stretches
from casemill.privacy.placeholders import MASK
from casemill.privacy.spans import PERSON, Span

# spaCy's time grows faster than its input on long texts and on runs of punctuation, so it reads
# short passages of prose: JSON's syntax ends one, and noise is blanked out.
_PASSAGE = re.compile(r'[^\n"\\{}|]{1,600}(?![^\s"\\{}|])|[^\n"\\{}|]{1,600}')
_NOISE = re.compile(rf"{MASK}+|[^\x00-\u024f]+|[!-/:-@\[-`]{{4,}}|(?<!\S)\S{{40,}}")
_NOT_PEOPLE = {"GPE", "LOC", "FAC", "PRODUCT", "EVENT", "LANGUAGE", "NORP", "DATE", "LAW"}
_LOWER_CASE = re.compile(r"(?<![\w/.@-])[a-z]{3,20}(?![\w(=/@-]|\.\w)")
_LOWER_CASE_SURNAME = re.compile(r" (?:[a-z]\.? )?([a-z]{3,20})\b")
_PIPES_NOT_NEEDED = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]
# Vectors are found by a word's hash, so the vocabulary's own spellings, 140 MB in memory, are not needed.
_NOT_LOADED = [*_PIPES_NOT_NEEDED, "strings"]
_UNLIKE, _ALIKE = 0.3, 0.5
_LOADING = threading.Lock()

Offsets = tuple[int, int]


class NameModel:
    def __init__(self, models_dir: Path) -> None:
        self._folder = cache(lambda: model_folder(models_dir))
        self._memo: Memo[list[Offsets]] = Memo(len)

    def forget(self) -> None:
        self._memo.clear()

    def spans(self, text: str, known: Sequence[Span]) -> Iterator[Span]:
        """The model reads only the passages in which a word could be a name and is not yet `known`."""
        folder = self._folder()
        covered = bytearray(len(text))
        for span in known:
            covered[span.start : span.end] = b"\1" * (span.end - span.start)
        passages = [
            (passage.start(), _NOISE.sub(lambda noise: " " * len(noise[0]), passage[0]))
            for passage in _PASSAGE.finditer(text)
            if any(not covered[passage.start() + start] for start, _ in _candidates(passage[0]))
        ]
        names = {passage: self._memo.get(passage) for _, passage in passages}
        if unread := [passage for passage, found in names.items() if found is None]:
            with _LOADING:
                reader = _reader(folder)
            for passage, found in zip(unread, reader.names(unread), strict=True):
                names[passage] = self._memo.put(passage, found)
        for offset, passage in passages:
            for start, end in names[passage] or ():
                if not covered[offset + start] or not covered[offset + end - 1]:
                    yield Span(offset + start, offset + end, PERSON)


def _candidates(passage: str) -> Iterator[Offsets]:
    """Stretches of words that could be a name."""
    known = lexicon()
    for run in CAPITALISED.finditer(passage):
        for offset, words in stretches(run[0]):
            start, phrase = run.start() + offset, " ".join(words)
            is_word = start == 0 and phrase.lower() in known.ordinary
            if not (
                is_word
                or phrase.isupper()
                or phrase.lower() in known.things
                or is_used_as_a_thing(passage, start, words)
            ):
                yield start, start + len(phrase)
    if not known.given.isdisjoint(_LOWER_CASE.findall(passage)):
        for word in _LOWER_CASE.finditer(passage):
            if word[0] in known.given:
                rest = _LOWER_CASE_SURNAME.match(passage, word.end())
                has_surname = rest and kind_of(rest[1]) in (Kind.UNKNOWN, Kind.GIVEN, Kind.SURNAME)
                yield word.start(), rest.end() if rest and has_surname else word.end()


class _Reader:
    """The model's entities, checked against its word vectors.

    Alone, the entities miss foreign names and take products for people. A word whose vector lies
    near those of known names is likely one, and a word with a distant vector is known as something else.
    """

    def __init__(self, folder: Path) -> None:
        try:
            self._model = spacy.load(folder, exclude=_NOT_LOADED)
        except Exception as error:
            raise Unavailable(
                f"The model in {folder} cannot be read ({type(error).__name__}). Delete the folder"
                " to fetch it again."
            ) from error
        self._lock = threading.Lock()
        known = lexicon()
        groups = (known.given, known.surnames - known.ordinary)
        vectors = (
            [v for name in sorted(group)[::8] if (v := self._vector(name)) is not None] for group in groups
        )
        self._typical = np.array([_unit(np.mean(group, axis=0)) for group in vectors])

    def names(self, passages: list[str]) -> list[list[Offsets]]:
        # Within a memory zone the model forgets the words that it has seen.
        with self._lock, self._model.memory_zone():
            return [
                [
                    (start, end)
                    for start, end in _candidates(passage)
                    if self._is_name(passage[start:end], _label(document, start, end))
                ]
                for passage, document in zip(passages, self._model.pipe(passages, batch_size=64), strict=True)
            ]

    def _is_name(self, phrase: str, label: str | None) -> bool:
        words = [word for word in phrase.split() if kind_of(word) is not Kind.LINK]
        kinds = [kind_of(word) for word in words]
        likeness = [each for word in words if (each := self._likeness(word)) is not None]
        best, worst = max(likeness, default=None), min(likeness, default=_ALIKE)
        if label == "PERSON":
            return best is None or best >= _UNLIKE or kinds[0] in (Kind.GIVEN, Kind.SURNAME)
        if label in _NOT_PEOPLE or Kind.MAYBE_SURNAME in kinds[:1]:
            return False
        if phrase.islower():
            return len(words) > 1 or (best or 0) >= _ALIKE
        if len(words) > 1:
            return worst >= _UNLIKE
        if kinds[0] is Kind.SURNAME:
            return best is None or best >= _ALIKE
        return kinds[0] is Kind.UNKNOWN and label is None and (best or 0) >= _ALIKE

    def _likeness(self, word: str) -> float | None:
        vector = self._vector(word)
        return None if vector is None else float((self._typical @ vector).max())

    def _vector(self, word: str) -> NDArray[np.float32] | None:
        vectors = self._model.vocab.vectors
        row = vectors.key2row.get(self._model.vocab.strings[word.title()])
        return None if row is None else _unit(vectors.data[row])


_reader = cache(_Reader)


def _unit(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    return vector / (np.linalg.norm(vector) or np.float32(1))


def _label(document: Doc, start: int, end: int) -> str | None:
    return next(
        (each.label_ for each in document.ents if each.start_char < end and start < each.end_char), None
    )
