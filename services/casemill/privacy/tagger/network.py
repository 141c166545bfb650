"""The model: a vector for each token, summed from its features, and one hidden layer over a word's neighbours."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Positions = NDArray[np.intp]

WEIGHTS = Path(__file__).with_name("weights.npz")
WIDTH = 32
WINDOW = np.arange(-4, 4)
"""The tokens that are read one by one."""
REACH, TOPIC = 12, 8
"""Of this many tokens on each side, the first few numbers are averaged. That tells chat from code or Spanish."""
_BLOCK = 12


class Network(NamedTuple):
    hashes: NDArray[np.uint32]
    """Of the features that have a vector."""
    vectors: NDArray[np.int8]
    scale: Floats
    hidden: Floats
    bias: Floats
    output: Floats

    @classmethod
    def load(cls, path: Path = WEIGHTS) -> "Network":
        with np.load(path) as stored:
            return cls(*(stored[name] for name in cls._fields))

    def scores(self, tokens: Floats, positions: Positions) -> Floats:
        """The log-odds that the token at each position is part of a name."""
        # In blocks: one large product would wake the threads of the linear algebra library.
        count = len(positions)
        if count > _BLOCK:
            positions = np.concatenate((positions, positions[: -count % _BLOCK]))
        near, topic = inputs(tokens, positions)
        blocks = near.reshape(-1, min(count, _BLOCK), near.shape[1])
        layer = (blocks @ self.hidden[:-TOPIC]).reshape(len(positions), -1)
        layer += topic.dot(self.hidden[-TOPIC:])
        layer += self.bias
        scores: Floats = np.maximum(layer, 0, out=layer).dot(self.output)
        return scores[:count]


def inputs(tokens: Floats, positions: Positions) -> tuple[Floats, Floats]:
    """Each position's window and topic. `tokens` has a row for each token, and `REACH` blank ones at each end."""
    tokens = np.ascontiguousarray(tokens)
    # As complex numbers, two columns are summed at once. In double precision, what came earlier leaves no trace.
    sums = np.add.accumulate(tokens[:, :TOPIC].view(np.complex64), dtype=np.complex128).view(np.float64)
    around = sums.take(positions + REACH, axis=0) - sums.take(positions - REACH, axis=0)
    topic = (around / REACH).astype(np.float32)
    shape = (len(tokens) - len(WINDOW), len(WINDOW) * WIDTH)
    windows: Floats = np.ndarray(shape, np.float32, tokens, strides=tokens.strides)
    return windows[positions + WINDOW[0]], topic
