"""The embedding models, and the vectors that this process keeps in memory."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from casemill.lib.errors import Unavailable
from casemill.lib.text.embedding_files import ENGLISH, MULTILINGUAL, EmbeddingModel
from casemill.lib.text.embeddings import DIMENSIONS, Embedder, Vectors, embedder, unpack
from casemill.lib.text.glossary import Glossary
from casemill.platform.stage import Context
from casemill.review.curation.fingerprints import NormalizedText
from casemill.review.curation.tables import corpora
from casemill.review.curation.tables.corpora import IndexPartRow

PassageRange = tuple[int, int, int]
"""A passage, and where in it."""

_SMALL_TALK = ("Thank you very much!", "Great, thanks, goodbye.", "OK, no problem.", "Hello!")
_SMALL_TALK_BYTES, _SMALL_TALK_COSINE = 90, 0.62


@dataclass(frozen=True)
class Embedded:
    spans: list[PassageRange]
    vectors: Vectors


@lru_cache(maxsize=1)
def _glossary(model: Embedder, models_dir: Path) -> Glossary:
    return Glossary(model, models_dir)


@lru_cache(maxsize=1)
def _small_talk(model: Embedder) -> Vectors:
    return model.embed(_SMALL_TALK)


class EmbeddingModels:
    """For one batch of work, in which a model that cannot be fetched is asked for only once."""

    def __init__(self, context: Context) -> None:
        self._folder = context.settings.models_dir
        self._failed: dict[EmbeddingModel, str] = {}

    def _load(self, model: EmbeddingModel) -> Embedder:
        if model not in self._failed:
            try:
                return embedder(model, self._folder)
            except Unavailable as error:
                self._failed[model] = str(error)
        raise Unavailable(self._failed[model])

    def embed(self, model: EmbeddingModel, texts: Sequence[NormalizedText]) -> Vectors:
        if not texts:
            return np.empty((0, DIMENSIONS), np.float32)
        return self._load(model).embed([text.prose for text in texts])

    def is_small_talk(self, text: NormalizedText, vector: Vectors) -> bool:
        """Every way to say thanks means the same as every other. `vector` is the multilingual model's."""
        short = len(text.bare.encode()) <= _SMALL_TALK_BYTES
        return short and bool((_small_talk(self._load(MULTILINGUAL)) @ vector).max() >= _SMALL_TALK_COSINE)

    @property
    def glossary(self) -> Glossary:
        return _glossary(self._load(MULTILINGUAL), self._folder)


class VectorCache:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._corpora: dict[IndexPartRow, Embedded] = {}
        self._holdout: dict[str, Vectors] = {}
        context.store.barrier.listeners.append(self._forget)

    def _forget(self) -> None:
        self._corpora, self._holdout = {}, {}

    def of_corpus(self, covered: IndexPartRow) -> Embedded:
        with self._lock:
            if (embedded := self._corpora.get(covered)) is None:
                rows = list(corpora.vectors(self._context.store, covered.serial, covered.part))
                spans = [(row.passage, row.start, row.end) for row in rows]
                embedded = self._corpora[covered] = Embedded(spans, unpack([row.vector for row in rows]))
            return embedded

    def keep_only(self, serials: Collection[int]) -> None:
        with self._lock:
            self._corpora = {part: kept for part, kept in self._corpora.items() if part.serial in serials}

    def of_holdout(self, models: EmbeddingModels, texts: Mapping[str, NormalizedText]) -> Vectors:
        """By the English model."""
        known = self._holdout
        self._holdout = wanted = {
            text.hash: known[text.hash] if text.hash in known else models.embed(ENGLISH, [text])[0]
            for text in texts.values()
        }
        return np.array([wanted[text.hash] for text in texts.values()])
