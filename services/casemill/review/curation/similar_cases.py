"""Which stored cases a candidate is compared with in full.

Cases made from one template share most fingerprints with all the others, so the votes are counted in arrays.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from casemill.review.curation.contamination import CANDIDATES, rarity
from casemill_contracts.api.cases import CaseKey, CaseState


class SimilarCases:
    def __init__(
        self, index: Mapping[int, Sequence[str]], states: Mapping[CaseKey, CaseState], sealed: Collection[str]
    ) -> None:
        """`index` has the cases of each fingerprint, and `states` every case, oldest first."""
        self._ids = sorted({case_id for each in index.values() for case_id in each})
        self._place = {case_id: place for place, case_id in enumerate(self._ids)}
        self._index = {key: np.array([self._place[i] for i in each]) for key, each in index.items()}
        self._age = {case_id: age for age, (case_id, _) in enumerate(states)}
        state = {case_id: each for (case_id, _), each in states.items()}
        self._ages = np.array([self._age.get(each, -1) for each in self._ids], int)
        self._sealed = np.array([each in sealed for each in self._ids], bool)
        self._accepted = np.array([state.get(each) == "accepted" for each in self._ids], bool)
        self._in_play = np.array(
            [state.get(each) not in (None, "rejected", "retired") for each in self._ids], bool
        )

    def rule_out(self, case_id: str) -> None:
        if case_id in self._place:
            self._in_play[self._place[case_id]] = False

    def likeliest(self, case_id: str, fingerprints: Iterable[int], whole: int) -> list[str]:
        """Those that have the fingerprint of the `whole` text, and then those that share the most."""
        lists = [self._index[key] for key in sorted(fingerprints) if key in self._index]
        if not lists:
            return []
        sizes = [len(each) for each in lists]
        weights = np.repeat([rarity(size, len(self._age)) for size in sizes], sizes)
        votes = np.bincount(np.concatenate(lists), weights, len(self._ids))
        # Of two cases that are not accepted yet, the older is the original.
        older = self._ages < self._age.get(case_id, len(self._age))
        counts = self._sealed | (self._in_play & (self._accepted | older))
        if case_id in self._place:
            counts[self._place[case_id]] = False
        near = np.flatnonzero(counts & (votes > 0))
        if len(near) > CANDIDATES:
            near = near[votes[near] >= np.partition(votes[near], -CANDIDATES)[-CANDIDATES]]
        near = near[np.argsort(-votes[near], kind="stable")[:CANDIDATES]]
        same = sorted(place for place in self._index.get(whole, ()) if counts[place])
        return [self._ids[place] for place in dict.fromkeys([*same, *near])]
