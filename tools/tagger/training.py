"""Fits the network to marked sentences, by Adam on the logistic loss."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from casemill.privacy.tagger.network import REACH, TOPIC, WIDTH, WINDOW, Network, inputs
from casemill.privacy.tagger.tokens import describe, hashed, split
from tools.tagger.data import unmarked

_HIDDEN, _EPOCHS, _BATCH, _RATE = 64, 8, 256, 0.004
_FEWEST_USES, _MOST_FEATURES = 3, 90_000
_DROPOUT, _FEATURE_DROPOUT, _DECAY = 0.2, 0.06, 0.002
_UNKNOWN = 0.2
"""The share of uncommon words that pass for unknown ones."""


class _Corpus(NamedTuple):
    sentences: list[np.ndarray]
    """For each token, with the margin before the first: its row below, and whether it is part of a name."""
    weights: np.ndarray
    hashes: np.ndarray
    form: sparse.csr_array
    knowledge: sparse.csr_array
    needs: np.ndarray
    gives: np.ndarray
    is_common: np.ndarray


def _corpus(marked: Iterable[tuple[str, float]]) -> _Corpus:
    rows, sentences, weights = {"": 0}, [], []
    for sentence, weight in marked:
        weights.append(weight)
        text, names = unmarked(sentence)
        tokens, position = [(0, False)] * REACH, 0
        for token in split(text):
            is_name = bool(names) and any(start <= position < end for start, end in names)
            tokens.append((rows.setdefault(token, len(rows)), is_name))
            position += len(token)
        sentences.append(np.array(tokens, np.int32))
    _, needs, gives, form, knowledge, is_common = zip(*map(describe, rows), strict=True)
    uses = np.bincount(np.concatenate(sentences)[:, 0])
    form, knowledge = _by_hash(form), _by_hash(knowledge)
    every = sparse.vstack((form, knowledge), format="coo")
    hashes, which = np.unique(every.col, return_inverse=True)
    counts = np.bincount(which, np.tile(uses, 2)[every.row])
    best = np.argsort(-counts, kind="stable")[: min(_MOST_FEATURES, (counts >= _FEWEST_USES).sum())]
    uses_of = sparse.csr_array((every.data, (every.row, which)), shape=(2 * len(rows), len(hashes)))
    kept = uses_of[:, np.sort(best)]
    facts = (np.array(each) for each in (needs, gives, is_common))
    return _Corpus(
        sentences, np.array(weights), hashes[np.sort(best)], kept[: len(rows)], kept[len(rows) :], *facts
    )


def _by_hash(features: Iterable[list[bytes]]) -> sparse.csr_array:
    rows = [hashed(each) for each in features]
    ends = np.cumsum([0, *map(len, rows)])
    columns = np.concatenate([np.array(row, np.int64) for row in rows])
    return sparse.csr_array((np.ones(ends[-1], np.float32), columns, ends), shape=(len(rows), 2**32))


class _Parameter:
    def __init__(self, value: np.ndarray) -> None:
        self.value = value.astype(np.float32)
        self._squares = np.zeros_like(self.value)
        self._steps = np.zeros((len(value),) + (1,) * (value.ndim - 1), np.float32)

    def descend(self, gradient: np.ndarray, rate: float, rows=slice(None), decay: float = 0) -> None:
        self._squares[rows] = squares = 0.99 * self._squares[rows] + 0.01 * gradient**2
        self._steps[rows] = steps = 0.99 * self._steps[rows] + 0.01
        step = gradient / (np.sqrt(squares / steps) + 1e-4)
        self.value[rows] = self.value[rows] * (1 - decay * rate / _RATE) - rate * step


def train(marked: Iterable[tuple[str, float]], seed: int) -> Network:
    corpus, chance = _corpus(marked), np.random.default_rng(seed)
    size = len(WINDOW) * WIDTH + TOPIC
    vectors = _Parameter(chance.normal(0, 0.01, (len(corpus.hashes), WIDTH)))
    hidden = _Parameter(chance.normal(0, size**-0.5, (size, _HIDDEN)))
    bias, output = _Parameter(np.full(_HIDDEN, 0.1)), _Parameter(chance.normal(0, _HIDDEN**-0.5, _HIDDEN))
    count = len(corpus.sentences)
    batches = [b for _ in range(_EPOCHS) for b in np.array_split(chance.permutation(count), count // _BATCH)]
    for done, batch in enumerate(batches):
        rows, labels = np.concatenate([*(corpus.sentences[i] for i in batch), np.zeros((REACH, 2), int)]).T
        positions = np.flatnonzero(corpus.needs[rows[1:]] & corpus.gives[rows[:-1]]) + 1
        distinct, rows = np.unique(rows, return_inverse=True)
        is_known = corpus.is_common[distinct] | (chance.random(len(distinct)) > _UNKNOWN)
        features = (
            corpus.form[distinct] + sparse.diags_array(is_known, dtype="f") @ corpus.knowledge[distinct]
        )
        used, columns = np.unique(features.indices, return_inverse=True)
        present = (chance.random(features.nnz, np.float32) > _FEATURE_DROPOUT) / np.float32(
            1 - _FEATURE_DROPOUT
        )
        features = sparse.csr_array((features.data * present, columns, features.indptr))

        seen = np.hstack(inputs((features @ vectors.value[used])[rows], positions))
        kept = (chance.random(seen.shape, np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
        seen *= kept
        layer = np.maximum(seen @ hidden.value + bias.value, 0)
        weights = np.repeat(corpus.weights[batch], [len(corpus.sentences[i]) for i in batch])[positions]
        error = ((special.expit(layer @ output.value) - labels[positions]) * weights / _BATCH).astype("f")
        to_layer = np.outer(error, output.value) * (layer > 0)
        to_tokens = _to_tokens((to_layer @ hidden.value.T) * kept, positions, rows)

        rate = _RATE * (1 - done / len(batches))
        vectors.descend(features.T @ to_tokens, 2 * rate, used, _DECAY)
        hidden.descend(seen.T @ to_layer, rate / 2)
        bias.descend(to_layer.sum(axis=0), rate)
        output.descend(error @ layer, rate)
    scale = np.abs(vectors.value).max(axis=0) / 127
    rounded = np.round(vectors.value / scale).astype(np.int8)
    return Network(corpus.hashes.astype(np.uint32), rounded, scale, hidden.value, bias.value, output.value)


def _to_tokens(to_inputs: np.ndarray, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Takes the gradient back through `inputs`, to the batch's distinct tokens."""

    def reads(offsets: np.ndarray, at_once: int) -> sparse.csc_array:
        read = rows[positions[:, None] + offsets].ravel()
        starts = np.arange(0, len(read) + 1, at_once)
        return sparse.csc_array((np.ones(len(read), "f"), read, starts), (rows.max() + 1, len(starts) - 1))

    to_tokens = reads(WINDOW, 1) @ to_inputs[:, :-TOPIC].reshape(-1, WIDTH)
    to_tokens[:, :TOPIC] += reads(np.arange(1 - REACH, REACH + 1), 2 * REACH) @ to_inputs[:, -TOPIC:] / REACH
    return to_tokens
