"""A user's own NER model as a recognizer: a spaCy pipeline, or a token classifier in ONNX."""

import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from presidio_analyzer import LocalRecognizer, RecognizerResult
from presidio_analyzer.nlp_engine import NerModelConfiguration, NlpArtifacts

from casemill.lib.errors import BadInput, Unavailable
from casemill.privacy.memo import Memo
from casemill.privacy.placeholders import MASK
from casemill.privacy.plugins.model_folders import bad_model, folder_of, graph_in
from casemill.privacy.plugins.token_classifier import TokenClassifier, labels_of, tokenizer_in
from casemill.privacy.spans import PERSON, Span

Reader = Callable[[str], Iterable[Span]]
"""Finds entities in a passage. Their types are the model's own labels."""

_PEOPLE = {
    *(k for k, v in (NerModelConfiguration().model_to_presidio_entity_mapping or {}).items() if v == PERSON),
    *("NAME", "GIVENNAME", "FIRSTNAME", "MIDDLENAME", "LASTNAME", "SURNAME", "PERSNAME", "PRS", "PS"),
}
# Models are slow on long texts and on runs of punctuation, so they read short passages. JSON's syntax ends one.
_PROSE = r'[^\n"\\{}|]'
_PASSAGE = re.compile(
    rf"{_PROSE}{{1,400}}+(?!{_PROSE})|{_PROSE}{{100,400}}(?:[a-z]{{3}}[.!?] |。)|{_PROSE}{{1,400}} |{_PROSE}{{1,400}}"
)
_NOISE = re.compile(rf"[{MASK}\ud800-\udfff]+|[!-/:-@\[-`]{{4,}}|[!-~]{{40,}}")
_A_WORD = re.compile(r"(?<![A-Za-z\d_])[^\W\d_]{2,}+(?![\d_])|[^\W\x00-\x7f]{2}")


class NerModel(LocalRecognizer):
    def __init__(self, name: str, types: Mapping[str, str], open_reader: Callable[[], Reader]) -> None:
        """`types` has the placeholder's type for each of the model's labels that is removed."""
        super().__init__(sorted(set(types.values())), name=name)
        self._name, self._types, self._open_reader = name, types, open_reader
        self._reader: Reader | None = None
        self._lock = threading.Lock()
        self._memo: Memo[list[Span]] = Memo(len)

    def load(self) -> None:
        """Presidio calls this at once, and the fast pass never needs the model."""

    def reader(self) -> Reader:
        with self._lock:
            try:
                if self._reader is None:
                    reader = self._open_reader()
                    list(reader("A first passage shows whether it runs."))
                    self._reader = reader
            except Exception as error:  # each library has classes of its own
                cause = " ".join(str(error).split())[:300]
                raise Unavailable(f"privacy.ner_models: {self._name} cannot be loaded: {cause}") from error
            return self._reader

    def forget(self) -> None:
        self._memo.clear()

    def analyze(
        self, text: str, entities: list[str], nlp_artifacts: NlpArtifacts | None = None
    ) -> list[RecognizerResult]:
        read = partial(self._read, self.reader())
        return [
            RecognizerResult(type_, passage.start() + start, passage.start() + end, self.MAX_SCORE)
            for passage in _PASSAGE.finditer(text)
            if _A_WORD.search(words := _NOISE.sub(lambda noise: " " * len(noise[0]), passage[0]))
            for start, end, type_ in self._memo.of(words, read)
        ]

    def _read(self, reader: Reader, passage: str) -> list[Span]:
        return [
            Span(start, end - 2 * passage.endswith("'s", start, end), self._types[label])
            for start, end, label in reader(passage)
            if label in self._types and any(map(str.isalnum, passage[start:end]))
        ]


def ner_models(names: Sequence[str], wanted: Mapping[str, str], models_dir: Path) -> list[NerModel]:
    """`wanted` has a type for each label to remove beside those of people."""
    models, known = [], set[str]()
    by_label = dict.fromkeys(_PEOPLE, PERSON) | {_plain(label): type_ for label, type_ in wanted.items()}
    for name in names:
        labels, open_reader = _inspected(name, folder_of(name, models_dir))
        types = {label: by_label[_plain(label)] for label in labels if _plain(label) in by_label}
        if not types:
            listed = ", ".join(sorted(labels)[:40]) or "none"
            raise bad_model(
                name, f"has no label for people. Choose some in privacy.ner_labels; its labels are: {listed}."
            )
        models.append(NerModel(name, types, open_reader))
        known.update(labels)
    if unknown := [label for label in wanted if _plain(label) not in map(_plain, known)]:
        listed = ", ".join(sorted(known)) or "none, since privacy.ner_models is empty"
        raise BadInput(f"privacy.ner_labels: no model has the label {unknown[0]}. The labels are: {listed}.")
    return models


def _plain(label: str) -> str:
    return label.upper().replace("_", "")


def _inspected(name: str, folder: Path) -> tuple[set[str], Callable[[], Reader]]:
    """The model's labels, and how to load it."""
    try:
        if (folder / "config.cfg").exists():
            pipes = json.loads((folder / "meta.json").read_bytes())["labels"]
            labels = {label for pipe in ("ner", "entity_ruler") for label in pipes.get(pipe, ())}
            return labels, partial(_spacy_reader, folder)
        graph = graph_in(name, folder)
        folders = (graph.parent, folder)
        labels_in_order, tokenizer = labels_of(folders), tokenizer_in(folders)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise bad_model(name, f"cannot be read: {error}") from None
    return {label for _, label in labels_in_order} - {"O"}, partial(
        TokenClassifier, graph, tokenizer, labels_in_order
    )


def _spacy_reader(folder: Path) -> Reader:
    import spacy

    model, lock = spacy.load(folder, exclude=["parser", "senter", "lemmatizer"]), threading.Lock()

    def read(passage: str) -> Iterator[Span]:
        # Within a memory zone the model forgets the words that it has seen.
        with lock, model.memory_zone():
            return iter([Span(each.start_char, each.end_char, each.label_) for each in model(passage).ents])

    return read
