"""Building a corpus version's embeddings and word index, each part when it is first needed.

So a corpus that was stored before a part existed, or while a model was missing, needs no other upgrade.
"""

import threading
from collections import defaultdict
from functools import cached_property

from casemill.lib.errors import Unavailable
from casemill.lib.text.embedding_files import ENGLISH, MULTILINGUAL
from casemill.lib.text.embeddings import pack
from casemill.lib.text.foreign import tongue_of
from casemill.platform.stage import Context
from casemill.review.curation import passages
from casemill.review.curation.fingerprints import NormalizedText
from casemill.review.curation.tables import corpora, terms
from casemill.review.curation.tables.corpora import (
    CorpusVersionRow,
    IndexPart,
    IndexPartRow,
    MultilingualVectorRow,
    PassageRow,
    VectorRow,
)
from casemill.review.curation.vectors import EmbeddingModels

_SAVED_EVERY = 1000


def _locks(_: Context) -> defaultdict[tuple[int, IndexPart], threading.Lock]:
    return defaultdict(threading.Lock)


class Indexer:
    """Two processes that build the same part write the same rows, and one that was killed is resumed."""

    def __init__(self, context: Context, models: EmbeddingModels | None = None) -> None:
        self._context, self._store = context, context.store
        self._models = models or EmbeddingModels(context)
        self._budget = context.settings.curation.embedded_characters
        self._failed: dict[tuple[int, IndexPart], str] = {}

    @cached_property
    def _covered(self) -> dict[tuple[int, IndexPart], IndexPartRow]:
        return corpora.index_parts(self._store)

    def prepare(self, version: CorpusVersionRow) -> tuple[int, str]:
        """Build what every case needs. Returns how many documents are embedded, and what went wrong."""
        if not self._context.settings.curation.embeddings:
            return 0, ""
        try:
            return self.part(version, "terms").documents, ""
        except Unavailable as error:
            return 0, str(error)

    def part(self, version: CorpusVersionRow, part: IndexPart) -> IndexPartRow:
        key = version.serial, part
        if key in self._failed:
            raise Unavailable(self._failed[key])
        if not self._is_built(key):
            with self._context.shared(_locks)[key]:
                self._covered.update(corpora.index_parts(self._store))
                try:
                    if not self._is_built(key):
                        self._covered[key] = self._build(version, part)
                except Unavailable as error:
                    self._failed[key] = str(error)  # or each case of the batch would read the corpus again
                    raise
        return self._covered[key]

    def _is_built(self, key: tuple[int, IndexPart]) -> bool:
        covered = self._covered.get(key)
        return covered is not None and (not covered.until or covered.budget >= self._budget)

    def _build(self, version: CorpusVersionRow, part: IndexPart) -> IndexPartRow:
        try:
            covered = self._index_terms(version) if part == "terms" else self._embed(version, part)
            self._store.insert([covered])
        finally:
            # A withdrawal may have run meanwhile, and nothing written since may outlast it.
            gone = "serial = {serial:Int64} AND state IN ('withdrawn', 'discarded')"
            if self._store.first(CorpusVersionRow, gone, serial=version.serial):
                corpora.delete_version(self._store, version.serial)
        return covered

    def _index_terms(self, version: CorpusVersionRow) -> IndexPartRow:
        shorter = min(self.part(version, "english"), self.part(version, "foreign"), key=lambda c: c.documents)
        blocks = terms.build(self._store, version.serial, shorter.until)
        return shorter.model_copy(update={"part": "terms", "size": blocks})

    def _embed(self, version: CorpusVersionRow, part: IndexPart) -> IndexPartRow:
        stored = {
            (row.passage, row.start, row.end) for row in corpora.vectors(self._store, version.serial, part)
        }
        unsaved: list[VectorRow] = []
        left, size, documents, until, last_line = self._budget, 0, 0, 0, None
        for row in corpora.passages_in_order(self._store, version.serial):
            spans = _spans(row, part)
            if corpora.row_of(row.passage) != last_line:
                # A document is embedded whole or not at all, so that the count of them is true.
                if left <= 0 and spans:
                    until = row.passage
                    break
                last_line, documents = corpora.row_of(row.passage), documents + 1
            for start, end in spans:
                left, size = left - len(row.text[start:end].encode()), size + 1
                if (row.passage, start, end) not in stored:
                    unsaved.append(self._vector_row(row, start, end, part))
            if len(unsaved) >= _SAVED_EVERY:
                self._store.insert(unsaved)
                unsaved = []
        self._store.insert(unsaved)
        documents = documents if until else version.documents
        return IndexPartRow(
            serial=version.serial, part=part, budget=self._budget, size=size, documents=documents, until=until
        )

    def _vector_row(self, row: PassageRow, start: int, end: int, part: IndexPart) -> VectorRow:
        (vector,) = self._models.embed(
            ENGLISH if part == "english" else MULTILINGUAL, [NormalizedText(row.text[start:end])]
        )
        fields = row.model_dump(include={"passage", "sample_id", "case_id"})
        fields |= {"start": start, "end": end, "vector": pack(vector)}
        return (
            VectorRow(**fields)
            if part == "english"
            else MultilingualVectorRow(**fields, english=part != "foreign")
        )


def _spans(row: PassageRow, part: IndexPart) -> list[tuple[int, int]]:
    wanted = "foreign" if part == "foreign" else "english"
    spans = [
        span for span in passages.embedded_spans(row.text) if tongue_of(row.text[slice(*span)]) == wanted
    ]
    return list(dict(spans).items()) if part == "english" else spans  # that table has one row for each start
