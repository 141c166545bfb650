"""Runs a Hugging Face token-classification model with ONNX Runtime."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from casemill.privacy.spans import UNSPACED, Span

Label = tuple[bool, str]
"""Whether it begins an entity, and the entity's label: `B-PER` is `(True, "PER")`."""

_MAX_TOKENS, _OVERLAP = 256, 32
_TAG = re.compile(r"(?:([BSU])[-_]|[IEL][-_])?(.+)")
_WORD = re.compile(rf"[^\W_{UNSPACED}]+")


def _first(folders: Sequence[Path], *names: str) -> Path:
    for path in (folder / name for name in names for folder in folders):
        if path.exists():
            return path
    raise FileNotFoundError(f"it has no {names[0]}")


def labels_of(folders: Sequence[Path]) -> list[Label]:
    """In the order of the model's outputs."""
    names = json.loads(_first(folders, "config.json").read_bytes()).get("id2label")
    if not names:
        raise ValueError("it is no token classifier, since its config.json has no id2label")
    tags = (_TAG.fullmatch(names[str(index)]) for index in range(len(names)))
    return [(bool(tag[1]), tag[2]) if tag else (False, "O") for tag in tags]


def tokenizer_in(folders: Sequence[Path]) -> Path:
    return _first(folders, "tokenizer.json", "vocab.txt")


class TokenClassifier:
    def __init__(self, graph: Path, tokenizer: Path, labels: Sequence[Label]) -> None:
        import onnxruntime

        self._labels = labels
        self._tokenizer = _tokenizer(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS, stride=_OVERLAP)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = {
            each.name: np.int32 if "int32" in each.type else np.int64 for each in self._session.get_inputs()
        }

    def __call__(self, passage: str) -> list[Span]:
        first = self._tokenizer.encode(passage)
        found: list[Span] = []
        for window in (first, *first.overflowing):
            for start, end, (begins, label) in self._words(passage, window):
                last = found[-1] if found and not begins else None
                if last and last.type == label and passage[last.end : start] in ("", " ") and end > last.end:
                    found[-1] = Span(last.start, end, label)
                else:
                    found.append(Span(start, end, label))
        return found

    def _words(self, passage: str, window: Any) -> Iterator[tuple[int, int, Label]]:
        """A word takes the label of its first token: most models are trained on no other."""
        given = {
            "input_ids": window.ids,
            "attention_mask": window.attention_mask,
            "token_type_ids": window.type_ids,
            "position_ids": range(len(window.ids)),
        }
        inputs = {name: np.array([given[name]], dtype) for name, dtype in self._inputs.items()}
        (scores,) = self._session.run(None, inputs)[0]
        if scores.shape != (len(window.ids), len(self._labels)):
            raise ValueError("it does not give a score for each token and label")
        done = 0
        for (start, end), best in zip(window.offsets, scores.argmax(axis=1), strict=True):
            start = end - len(passage[start:end].lstrip())
            if done <= start < end:
                word = _WORD.match(passage, start)
                done = max(end, word.end() if word else 0)
                yield start, done, self._labels[best]


def _tokenizer(file: Path) -> Any:
    from tokenizers import BertWordPieceTokenizer, Tokenizer

    if file.suffix == ".json":
        return Tokenizer.from_file(str(file))
    settings = json.loads(file.with_name("tokenizer_config.json").read_bytes())
    return BertWordPieceTokenizer(str(file), lowercase=settings.get("do_lower_case", True))
