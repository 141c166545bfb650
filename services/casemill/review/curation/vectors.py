"""The embedding model, and the vectors that this process keeps in memory."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from casemill.lib.text.embeddings import DIMENSIONS, Embedder, Vectors
from casemill.platform.stage import Context
from casemill.review.curation.fingerprints import Wording
from casemill.review.curation.tables import corpora


@dataclass(frozen=True)
class Embedded:
    spans: list[tuple[int, int, int]]
    """For each vector: the passage, and where in it."""
    vectors: Vectors


def pack(vector: Vectors) -> str:
    return bytes(np.round(vector * 127 / np.abs(vector).max()).astype(np.int8)).hex()


class VectorCache:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._corpora: dict[int, Embedded] = {}
        self._holdout: dict[str, Vectors] = {}
        context.store.barrier.listeners.append(self._forget)

    def _forget(self) -> None:
        self._corpora, self._holdout = {}, {}

    @cached_property
    def _model(self) -> Embedder:
        return Embedder(self._context.settings.models_dir)

    def embed(self, texts: Sequence[Wording]) -> Vectors:
        return self._model.embed([text.prose for text in texts])

    def of_corpus(self, serial: int) -> Embedded:
        with self._lock:
            if (embedded := self._corpora.get(serial)) is None:
                spans, packed = [], bytearray()
                for row in corpora.vectors(self._context.store, serial):
                    spans.append((row.passage, row.start, row.end))
                    packed += bytes.fromhex(row.vector)
                vectors = np.frombuffer(packed, np.int8).reshape(-1, DIMENSIONS).astype(np.float32)
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
                embedded = self._corpora[serial] = Embedded(spans, vectors)
            return embedded

    def keep_only(self, serials: Collection[int]) -> None:
        with self._lock:
            self._corpora = {serial: kept for serial, kept in self._corpora.items() if serial in serials}

    def of_holdout(self, texts: Mapping[str, Wording]) -> Vectors:
        known = self._holdout
        wanted = {t.hash: known[t.hash] if t.hash in known else self.embed([t])[0] for t in texts.values()}
        self._holdout = wanted
        return np.array([wanted[text.hash] for text in texts.values()])
