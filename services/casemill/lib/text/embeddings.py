"""Sentence embeddings from MiniLM, which reads English only."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casemill.lib.errors import Unavailable

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384

Vectors = NDArray[np.float32]

_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_MAX_TOKENS = 256
_MAX_CHARS = 8 * _MAX_TOKENS
_LATIN = re.compile(r"[a-zA-Z\u00c0-\u024f]")
_OTHER = re.compile(r"[^\W\d_a-zA-Z\u00c0-\u024f]")


def can_embed(text: str) -> bool:
    """Whether the text is in Latin letters. To the model, unrelated Chinese texts look alike."""
    head = text[:_MAX_CHARS]
    return len(_LATIN.findall(head)) > 10 * len(_OTHER.findall(head))


def _folder(models_dir: Path) -> Path:
    return models_dir.expanduser() / MODEL.rpartition("/")[2]


def is_fetched(models_dir: Path) -> bool:
    return all((_folder(models_dir) / name).exists() for name in _FILES)


def fetch(models_dir: Path) -> Path:
    """The model's folder. The network is used only if it is not there yet."""
    folder = _folder(models_dir)
    if not is_fetched(models_dir):
        from huggingface_hub import hf_hub_download

        try:
            for name in _FILES:
                hf_hub_download(MODEL, name, revision=_REVISION, local_dir=folder)
        except Exception as error:
            raise Unavailable(
                f"The embedding model could not be fetched ({type(error).__name__}). Copy "
                f"{' and '.join(_FILES)} from huggingface.co/{MODEL} into {folder}, "
                "or turn curation.embeddings off."
            ) from error
    return folder


class Embedder:
    def __init__(self, models_dir: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        folder = fetch(models_dir)
        vocabulary, weights = (str(folder / name) for name in _FILES)
        self._tokenizer = Tokenizer.from_file(vocabulary)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector for each text."""
        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        # One at a time: in a batch, quantisation would make a text's vector depend on its neighbours.
        for row, text in enumerate(texts):
            ids = np.array([self._tokenizer.encode(text[:_MAX_CHARS]).ids])
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
            vectors[row] = self._session.run(None, inputs)[0][0].mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors
