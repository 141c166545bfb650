"""Looking for a text's rewordings and translations in the corpora.

Two English texts are compared by the English model, and any other two by the multilingual one.
"""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from casemill.lib.text.embedding_files import ENGLISH, MULTILINGUAL, EmbeddingModel
from casemill.lib.text.embeddings import MAX_CHARS, Vectors
from casemill.lib.text.foreign import Tongue
from casemill.lib.text.numbers import numbers
from casemill.lib.text.terms import terms
from casemill.platform.stage import Context
from casemill.review.curation import meaning
from casemill.review.curation.fingerprints import NormalizedText
from casemill.review.curation.indexing import Indexer
from casemill.review.curation.matching import Hit
from casemill.review.curation.shortlist import Excerpt, Shortlist
from casemill.review.curation.tables import corpora
from casemill.review.curation.tables.corpora import SERIAL_SHIFT, CorpusVersionRow, IndexPart
from casemill.review.curation.vectors import Embedded, EmbeddingModels, PassageRange, VectorCache

_READ_BYTES = 1200
"""About as much as the models' 256 word pieces hold."""
_PROMISING_COSINE = 0.55
_TONGUES: tuple[Tongue, ...] = ("english", "foreign")


class Rewordings:
    def __init__(self, context: Context, versions: Sequence[CorpusVersionRow]) -> None:
        self._context, self._versions = context, versions
        self._enabled = context.settings.curation.embeddings
        self._models = EmbeddingModels(context)
        self._index = Indexer(context, self._models)

    def of(self, case: NormalizedText) -> list[tuple[int, Hit]]:
        """The passages that match. Raises `Unavailable` if a model that is needed cannot be had."""
        if not (self._enabled and case.tongue):
            return []
        vector = cache(lambda model: self._models.embed(model, [case])[0])
        excerpts, found = self._excerpts(case), list[tuple[PassageRange, meaning.Neighbour]]()
        for version in self._versions:
            own = [each for each in excerpts if each.span[0] >> SERIAL_SHIFT == version.serial]
            parts: list[IndexPart] = ["foreign", "english_as_foreign"]
            if case.tongue == "english":
                english = [each for each in own if each.text.tongue == "english"]
                found += self._in_english(case, vector(ENGLISH), self._stored(version, "english"), english)
                parts, own = ["foreign"], [each for each in own if each.text.tongue == "foreign"]
            stored = [each for part in parts if (each := self._stored(version, part)).spans]
            if stored or own:
                found += self._in_any_language(case, vector(MULTILINGUAL), stored, own)
        return [
            (passage, Hit("embedding", False, near.score, near.threshold, start, end, near.languages))
            for (passage, start, end), near in found
        ]

    def gaps(self, case: NormalizedText) -> Iterator[str]:
        """What `of` left out."""
        if not self._enabled:
            yield "not checked for rewordings or translations: embeddings are off"
        elif not case.tongue:
            yield "not checked for rewordings or translations: it has no words"
        else:
            if len(case.prose.encode()) > _READ_BYTES:
                yield "only its opening was checked for rewordings and translations"
            if partly := [
                f"{index.documents:,} of the {version.documents:,} documents of {version.label}"
                for version in self._versions
                if (index := self._index.part(version, "terms")).until
            ]:
                yield f"checked for rewordings in only {', '.join(partly)}, and the likeliest of the rest"

    def _stored(self, version: CorpusVersionRow, part: IndexPart) -> Embedded:
        return self._context.shared(VectorCache).of_corpus(self._index.part(version, part))

    @cached_property
    def _shortlist(self) -> Shortlist:
        return Shortlist(self._context.store, [self._index.part(each, "terms") for each in self._versions])

    @cached_property
    def _unembedded(self) -> set[Tongue]:
        """The tongues that may have text of which no stored vector gives a fair idea."""
        return {
            tongue
            for version in self._versions
            for tongue in _TONGUES
            if self._index.part(version, "terms").size
            and ((covered := self._index.part(version, tongue)).size or covered.until)
        }

    def _excerpts(self, case: NormalizedText) -> list[Excerpt]:
        opening = NormalizedText(case.text[:MAX_CHARS])
        size = min(len(opening.prose.encode()), _READ_BYTES)
        found = self._shortlist.excerpts(opening.terms, size)
        # A translation shares no words, so its numbers and names are sought with the words that it may have.
        for tongue in sorted(self._unembedded - ({"english"} if case.tongue == "english" else set())):
            guessed = terms(self._models.glossary.translate(opening.prose, tongue))
            found += self._shortlist.excerpts(guessed | _anchors(opening), size)
        return list({each.span: each for each in found if each.text.tongue}.values())

    def _in_english(
        self, case: NormalizedText, vector: Vectors, stored: Embedded, excerpts: Sequence[Excerpt]
    ) -> Iterator[tuple[PassageRange, meaning.Neighbour]]:
        near = meaning.in_english(case, vector, stored.vectors)
        if near is None and excerpts:
            stored = _joined([_nearest(vector, stored, excerpts), self._embedded(ENGLISH, vector, excerpts)])
            near = meaning.in_english(case, vector, stored.vectors)
        if near:
            yield stored.spans[near.position], near

    def _in_any_language(
        self, case: NormalizedText, vector: Vectors, stored: Sequence[Embedded], excerpts: Sequence[Excerpt]
    ) -> Iterator[tuple[PassageRange, meaning.Neighbour]]:
        pool = _joined(
            [*(_nearest(vector, each) for each in stored), self._embedded(MULTILINGUAL, vector, excerpts)]
        )
        if (pool.vectors @ vector).max() < meaning.LEAST_COSINE or self._models.is_small_talk(case, vector):
            return
        rows = corpora.passages(self._context.store, [passage for passage, _, _ in pool.spans])
        texts = [NormalizedText(rows[p].text[start:end] if p in rows else "") for p, start, end in pool.spans]
        matches = meaning.in_any_language(
            case, vector, texts, pool.vectors, lambda one, other: _overlap(pool.spans[one], pool.spans[other])
        )
        for near in matches[:1]:
            yield pool.spans[near.position], near

    def _embedded(self, model: EmbeddingModel, vector: Vectors, excerpts: Sequence[Excerpt]) -> Embedded:
        """The excerpt that is nearest to `vector` gives way to a variant that is nearer."""
        spans = [each.span for each in excerpts]
        vectors = self._models.embed(model, [each.text for each in excerpts])
        for at in meaning.nearest(vector, vectors, 1):
            variants = [
                each for each in excerpts[at].variants if each.text.tongue == excerpts[at].text.tongue
            ]
            for variant in variants if vectors[at] @ vector >= _PROMISING_COSINE else ():
                (other,) = self._models.embed(model, [variant.text])
                if other @ vector > vectors[at] @ vector:
                    spans[at], vectors[at] = variant.span, other
        return Embedded(spans, vectors)


def _anchors(text: NormalizedText) -> set[str]:
    """The terms that a translation keeps: numbers, names and what is in Latin letters among other ones."""
    kept = [word for word in text.prose.split() if word[0].isupper() and word.isascii()]
    latin = {term for term in text.terms if term.isascii()}
    mostly_latin = 2 * len(latin) > len(text.terms)
    return terms(" ".join([*numbers(text.bare), *kept])) | (set() if mostly_latin else latin)


def _nearest(vector: Vectors, stored: Embedded, without: Sequence[Excerpt] = ()) -> Embedded:
    """A stretch that overlaps an excerpt would pass for a close neighbour of it, and raise its threshold."""
    chosen = [
        at
        for at in meaning.nearest(vector, stored.vectors, meaning.NEIGHBOURS)
        if not any(_overlap(stored.spans[at], excerpt.span) for excerpt in without)
    ]
    return Embedded([stored.spans[at] for at in chosen], stored.vectors[chosen])


def _overlap(one: PassageRange, other: PassageRange) -> bool:
    return one[0] == other[0] and one[1] < other[2] and other[1] < one[2]


def _joined(parts: Sequence[Embedded]) -> Embedded:
    return Embedded(
        [span for part in parts for span in part.spans], np.vstack([part.vectors for part in parts])
    )
