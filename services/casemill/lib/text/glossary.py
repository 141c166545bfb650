"""Word-for-word translation, from which word pieces the multilingual model holds to be alike.

It is rough, and serves only to guess which words a translation has, so that an index can be asked for them.
"""

from pathlib import Path

import numpy as np
import regex
from numpy.typing import NDArray

from casemill.lib.text.embedding_files import MULTILINGUAL
from casemill.lib.text.embeddings import Embedder
from casemill.lib.text.foreign import Tongue, english_words
from casemill.lib.text.terms import UNSPACED_RUN, WORD

_WORD_START = "▁"
_LEAST_COSINE = 0.3
_ROWS_AT_ONCE = 8192
_REMEMBERED = 50_000
_UNSPACED, _WORD = regex.compile(UNSPACED_RUN), regex.compile(WORD)


class _Vocabulary:
    """The pieces of one language or kind of script, with the `count` likeliest for any other piece."""

    def __init__(self, pieces: dict[int, str], table: NDArray[np.int8], count: int) -> None:
        self._ids, self._words = np.array(list(pieces)), list(pieces.values())
        self._table, self._count = table, count
        self._known: dict[int, list[str]] = {}

    def nearest(self, ids: set[int]) -> list[str]:
        known = self._known if len(self._known) < _REMEMBERED else {}
        if new := sorted(ids - known.keys()):
            asked = _unit(self._table[new])
            parts = np.array_split(self._ids, len(self._ids) // _ROWS_AT_ONCE + 1)
            for piece, scores in zip(
                new, np.hstack([asked @ _unit(self._table[p]).T for p in parts]), strict=True
            ):
                best = np.argpartition(-scores, self._count)[: self._count]
                known[piece] = [self._words[at] for at in best if scores[at] >= _LEAST_COSINE]
        self._known = known
        return [word for piece in ids for word in known[piece]]


def _unit(rows: NDArray[np.int8]) -> NDArray[np.float32]:
    values = rows.astype(np.float32)
    values /= np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + 1e-9
    return values


class Glossary:
    def __init__(self, embedder: Embedder, models_dir: Path) -> None:
        from casemill.lib.text.bert_graph import word_table

        self._tokenizer = embedder.tokenizer
        table = word_table(MULTILINGUAL.folder(models_dir) / MULTILINGUAL.graph)
        english, unspaced, others = dict[int, str](), dict[int, str](), dict[int, str]()
        for piece, number in sorted(self._tokenizer.get_vocab().items()):
            word = piece.removeprefix(_WORD_START)
            if _UNSPACED.fullmatch(word):
                unspaced[number] = word
            elif word != piece and _WORD.fullmatch(word) and not word.isupper():
                (english if word.lower() in english_words() else others)[number] = word
        self._into = {
            "english": [_Vocabulary(english, table, 4)],
            "foreign": [_Vocabulary(unspaced, table, 4), _Vocabulary(others, table, 12)],
        }

    def translate(self, text: str, into: Tongue) -> str:
        """Words that a translation may have, in no order."""
        encoded = self._tokenizer.encode(text)
        ids = {
            number for number, piece in zip(encoded.ids, encoded.tokens, strict=True) if _has_meaning(piece)
        }
        return " ".join(word for vocabulary in self._into[into] for word in vocabulary.nearest(ids))


def _has_meaning(piece: str) -> bool:
    word = piece.removeprefix(_WORD_START)
    return word.isalpha() and (len(word) > 3 or not word.isascii())
