"""Sentence embeddings. Only vectors of one model can be compared."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casemill.lib.errors import Unavailable
from casemill.lib.text.embedding_files import ENGLISH, MULTILINGUAL, TOKENIZER, EmbeddingModel

DIMENSIONS = 384
MAX_TOKENS = 256
MAX_CHARS = 8 * MAX_TOKENS

_LOADING = {model: threading.Lock() for model in (ENGLISH, MULTILINGUAL)}

Vectors = NDArray[np.float32]


class Embedder:
    def __init__(self, model: EmbeddingModel, models_dir: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        folder = model.fetch(models_dir)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._session = onnxruntime.InferenceSession(
                str(folder / model.graph), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # both libraries raise classes of their own, or the base class
            raise Unavailable(
                f"The {model.kind} embedding model in {folder} cannot be read ({type(error).__name__}). "
                "Delete that folder, and it is fetched again."
            ) from error
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector for each text."""
        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        # One at a time: in a batch, quantisation would make a text's vector depend on its neighbours.
        for row, text in enumerate(texts):
            ids = np.array([self.tokenizer.encode(text[:MAX_CHARS]).ids])
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
                "position_ids": np.arange(ids.size)[None],
            }
            tokens = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
            vectors[row] = tokens.mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


_loaded = lru_cache(maxsize=len(_LOADING))(Embedder)


def embedder(model: EmbeddingModel, models_dir: Path) -> Embedder:
    """This process's one copy of a model."""
    with _LOADING[model]:
        return _loaded(model, models_dir)


def pack(vector: Vectors) -> str:
    return bytes(np.round(vector * 127 / np.abs(vector).max()).astype(np.int8)).hex()


def unpack(packed: Sequence[str]) -> Vectors:
    vectors = (
        np.frombuffer(bytes.fromhex("".join(packed)), np.int8).reshape(-1, DIMENSIONS).astype(np.float32)
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors
