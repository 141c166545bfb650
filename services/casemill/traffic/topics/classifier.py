"""Giving a request its topic by its words alone, which takes a hundredth of the time of embedding it.

It is a ridge regression from the words of the embedded questions to their cosine with each topic's centre.
"""

import base64
import io
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from casemill.traffic.topics.asked import terms
from casemill.traffic.topics.boilerplate import without

MIN_WRITERS = 3
"""A word that fewer people wrote is not kept, not even as a hash."""
_RIDGE = 0.3
_MIN_COSINE = 0.25
"""Below this a request fits no topic."""

Floats = NDArray[np.float32]


class Classifier:
    def __init__(
        self,
        topic_ids: Sequence[str],
        known: Sequence[int],
        rarity: Floats,
        weights: Floats,
        template: Collection[int],
    ) -> None:
        """`rarity` and `weights` have a row for each known term, and a last one for any other."""
        self.topic_ids, self._known, self._rarity, self._weights = topic_ids, known, rarity, weights
        self._template = frozenset(template)
        self._row_of = {term: row for row, term in enumerate(known)}
        self._squares = (rarity**2).tolist()

    @classmethod
    def fitted(
        cls,
        texts: Sequence[str],
        writers: Sequence[object],
        cosines: Floats,
        topic_ids: Sequence[str],
        template: Collection[int] = (),
    ) -> Self:
        """The texts are without the template already."""
        from scipy.linalg import solve
        from scipy.sparse import csr_array

        bags = list(map(terms, texts))
        written = Counter(
            term for _, term in {(who, t) for who, bag in zip(writers, bags, strict=True) for t in bag}
        )
        known = sorted(term for term, people in written.items() if people >= MIN_WRITERS)
        counts = Counter(term for bag in bags for term in bag)
        rarity = (np.log(len(bags) / np.array([*map(counts.__getitem__, known), 2])) + 0.1).astype(np.float32)
        row_of, other = {term: row for row, term in enumerate(known)}, len(known)
        rows = [[row_of.get(term, other) for term in bag] for bag in bags]
        values = [rarity[each] / (np.linalg.norm(rarity[each]) or 1) for each in rows]
        starts = np.cumsum([0, *map(len, rows)])
        columns = np.array([row for each in rows for row in each], np.intp)
        words = csr_array((np.concatenate(values), columns, starts), (len(bags), other + 1))[:, :other]
        alike = (words @ words.T).toarray() + _RIDGE * np.eye(len(bags), dtype=np.float32)
        weights = np.vstack([words.T @ solve(alike, cosines, assume_a="pos"), np.zeros(len(topic_ids))])
        return cls(
            topic_ids,
            known,
            rarity,
            (weights * rarity[:, None]).astype(np.float16).astype(np.float32),
            template,
        )

    def topic_of(self, text: str) -> str:
        """Unknown words count in the length of a text, so one about something new fits no topic."""
        rows = [self._row_of.get(term, -1) for term in terms(without(self._template, text))]
        if not rows:
            return ""
        scores = np.add.reduce(self._weights.take(rows, axis=0))
        best = scores.argmax()
        length = sum(map(self._squares.__getitem__, rows)) ** 0.5
        return self.topic_ids[best] if scores[best] >= _MIN_COSINE * length else ""

    def packed(self) -> str:
        file = io.BytesIO()
        known, weights = np.array(self._known, np.uint32), self._weights.astype(np.float16)
        template = np.array(sorted(self._template), np.uint32)
        np.savez(
            file,
            topic_ids=np.array(self.topic_ids),
            known=known,
            rarity=self._rarity,
            weights=weights,
            template=template,
        )
        return base64.b64encode(file.getvalue()).decode()

    @classmethod
    def unpacked(cls, packed: str) -> Self:
        parts = np.load(io.BytesIO(base64.b64decode(packed)))
        weights = parts["weights"].astype(np.float32)
        return cls(
            parts["topic_ids"].tolist(),
            parts["known"].tolist(),
            parts["rarity"],
            weights,
            parts["template"].tolist(),
        )
