"""Finding the cases that say what another says, where either is not in English."""

from collections.abc import Callable, Collection, Mapping, Sequence

from casemill.lib.text.embedding_files import MULTILINGUAL
from casemill.lib.text.embeddings import Vectors, pack, unpack
from casemill.platform.db.store import Store
from casemill.review.curation import meaning
from casemill.review.curation.candidates import user_text_of
from casemill.review.curation.tables import cases
from casemill.review.curation.tables.cases import CaseRow, CaseVectorRow
from casemill.review.curation.vectors import EmbeddingModels
from casemill_contracts.api.cases import CaseKey

_AT_ONCE = 500


class CaseMeanings:
    """Vectors are stored, and are made only once a case in another language needs them."""

    def __init__(
        self, store: Store, models: EmbeddingModels, keys: Collection[CaseKey], admitted: Collection[str]
    ) -> None:
        """`keys` are the cases to compare with. Of those, `admitted` will not be checked again by themselves."""
        self._store, self._models = store, models
        self._keys, self._admitted = keys, admitted
        self._rows: dict[CaseKey, CaseVectorRow] = {}
        noted = {
            tuple(each)
            for each in store.scalar("SELECT groupArray((case_id, case_version)) FROM case_vectors")
        }
        self._note([key for key in keys if key not in noted], embed=False)
        self._pools: dict[bool, tuple[list[CaseKey], Vectors]] = {}

    def _note(self, keys: Sequence[CaseKey], *, embed: bool) -> None:
        for start in range(0, len(keys), _AT_ONCE):
            found = self._read(keys[start : start + _AT_ONCE])
            rows = {key: self._row(case, embed) for key, case in found.items()}
            self._store.insert(rows.values())
            self._rows |= rows

    def _read(self, keys: Sequence[CaseKey]) -> Mapping[CaseKey, CaseRow]:
        found = cases.versions(self._store, (case_id for case_id, _ in keys))
        return {key: found[key] for key in keys if key in found}

    def _row(self, case: CaseRow, embed: bool) -> CaseVectorRow:
        text = user_text_of(case)
        ids = case.model_dump(include={"case_id", "case_version", "sample_id", "arrived_at"})
        vector = pack(self._models.embed(MULTILINGUAL, [text])[0]) if embed else ""
        return CaseVectorRow(**ids, tongue=text.tongue or "", vector=vector)

    def _pool(self, *, for_english: bool) -> tuple[list[CaseKey], Vectors]:
        """A case that waits for the model will meet the English ones later, and must not hold them up."""
        if for_english not in self._pools:
            stored = self._store.where(CaseVectorRow, "tongue = 'foreign'" if for_english else "tongue != ''")
            found = {(row.case_id, row.case_version): row for row in stored}
            self._rows |= found
            keys = [
                key
                for key in self._keys
                if key in found and (not for_english or found[key].vector or key[0] in self._admitted)
            ]
            self._note([key for key in keys if not self._rows[key].vector], embed=True)
            keys = [key for key in keys if self._rows[key].vector]
            self._pools[for_english] = keys, unpack([self._rows[key].vector for key in keys])
        return self._pools[for_english]

    def alike(
        self, case: CaseRow, counts: Callable[[CaseRow], bool]
    ) -> list[tuple[CaseRow, meaning.Neighbour]]:
        """The cases that match, among those for which `counts` holds."""
        text = user_text_of(case)
        if not text.tongue or all(key == case.key for key in self._keys):
            return []
        keys, vectors = self._pool(for_english=text.tongue == "english")
        if not keys:
            return []
        own = self._rows.get(case.key)
        (vector,) = unpack([own.vector]) if own and own.vector else self._models.embed(MULTILINGUAL, [text])
        near = [
            at for at in meaning.nearest(vector, vectors, meaning.NEIGHBOURS) if keys[at][0] != case.case_id
        ]
        if (
            not near
            or vectors[near[0]] @ vector < meaning.LEAST_COSINE
            or self._models.is_small_talk(text, vector)
        ):
            return []
        found = self._read([keys[at] for at in near])
        near = [at for at in near if keys[at] in found and counts(found[keys[at]])]
        others = [found[keys[at]] for at in near]
        matches = meaning.in_any_language(text, vector, list(map(user_text_of, others)), vectors[near])
        return [(others[each.position], each) for each in matches]
