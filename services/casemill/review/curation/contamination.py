"""Looking for texts in the registered corpora, by every method."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from casemill.lib.errors import Unavailable
from casemill.platform.stage import Context
from casemill.review.curation import matching, passages
from casemill.review.curation.corpora import origins_of
from casemill.review.curation.fingerprints import NormalizedText, fingerprint
from casemill.review.curation.matching import Hit
from casemill.review.curation.rewordings import Rewordings
from casemill.review.curation.tables import corpora
from casemill.review.curation.tables.corpora import SERIAL_SHIFT, CorpusVersionRow, PassageRow
from casemill_contracts.api.cases import CheckOutcome, CheckResult, Match
from casemill_contracts.api.corpora import Document

NO_TRAINING_DATA = "not checked against training data"

CANDIDATES = 8
_DOCUMENTS_AT_ONCE = 200
_MAX_PARTS = 40


@dataclass
class Findings:
    matches: list[Match] = field(default_factory=list)
    """The strongest in each corpus version, strongest first."""
    gaps: list[str] = field(default_factory=list)
    """What was not checked."""
    fault: str = ""
    """Why a method that should have run did not."""

    @property
    def decision(self) -> Literal["admit", "review", "block"]:
        if any(match.blocks for match in self.matches):
            return "block"
        return "review" if self.matches or self.fault else "admit"

    def as_check(self) -> CheckResult:
        found = [f"{describe(match)} in {match.label}" for match in self.matches[:1]]
        detail = "; ".join(filter(None, [*found, self.fault, *self.gaps]))
        outcome: CheckOutcome = "not_checked" if NO_TRAINING_DATA in self.gaps else "passed"
        if self.decision == "block":
            outcome = "failed"
        elif self.decision == "review":
            outcome = "could_not_run" if self.fault else "review"
        return CheckResult(name="contamination", outcome=outcome, detail=detail)


def describe(match: Match) -> str:
    if match.method == "lineage":
        return "the same sample, session or parent is"
    if match.method == "hash":
        return "the same text is"
    method = "translation" if match.is_translation else match.method.replace("_", " ")
    return f"{method} {match.score:.2f} (threshold {match.threshold:.2f})"


def rarity(frequency: int, among: int) -> float:
    """A shared fingerprint's vote. Several ordinary ones outvote a rare one that is shared by chance."""
    return math.log1p(among / frequency)


def likeliest(lists: Iterable[tuple[int, Sequence[int]]], among: int) -> list[int]:
    """The texts worth comparing in full, given each shared fingerprint's frequency and texts."""
    votes: dict[int, float] = defaultdict(float)
    for frequency, texts in lists:
        weight = rarity(frequency, among)
        for text in texts:
            votes[text] += weight
    return heapq.nlargest(CANDIDATES, sorted(votes), key=votes.__getitem__)


class _Query:
    """A document is sought whole, and in parts: a corpus may hold its turns apart, or some of its pages."""

    def __init__(self, document: Document) -> None:
        self.origins = origins_of(document)
        self.whole = NormalizedText("\n".join(document.turns).strip())
        spans = [
            (turn, span) for turn in document.turns for span in passages.pieces(turn, passages.PROBE_CHARS)
        ]
        step = -(-len(spans) // _MAX_PARTS)
        self.sampled = step > 1
        self.parts = (
            [NormalizedText(turn[slice(*span)]) for turn, span in spans[::step]] if len(spans) > 1 else []
        )
        fits = [self.whole] if self.whole.tokens and len(self.whole.text) <= passages.PROBE_CHARS else []
        self.probes = fits + [part for part in self.parts if len(part.tokens) >= matching.SHORTEST_TOKENS]

    @cached_property
    def exact_keys(self) -> list[int]:
        return [fingerprint(value) for value in (self.whole.hash, *self.origins)]


class Search:
    def __init__(self, context: Context, versions: Sequence[CorpusVersionRow]) -> None:
        self._context = context
        self._versions = {version.serial: version for version in versions}
        self._rewordings = Rewordings(context, versions)

    def run(self, documents: Sequence[Document]) -> list[Findings]:
        """The findings for redacted documents, in their order."""
        found: list[Findings] = []
        for start in range(0, len(documents), _DOCUMENTS_AT_ONCE):
            queries = [_Query(document) for document in documents[start : start + _DOCUMENTS_AT_ONCE]]
            found += map(self._findings, queries, self._lexical(queries))
        return found

    def _lexical(self, queries: Sequence[_Query]) -> list[list[tuple[int, Hit]]]:
        if not self._versions:
            return [[] for _ in queries]
        store = self._context.store
        sought = {probe: probe.sought_fingerprints() for query in queries for probe in query.probes}
        keys = [key for each in (*sought.values(), *(query.exact_keys for query in queries)) for key in each]
        index = {
            key: (frequency, [passage for passage in found if passage >> SERIAL_SHIFT in self._versions])
            for key, (frequency, found) in corpora.postings(store, keys).items()
        }
        documents = sum(version.documents for version in self._versions.values())
        near = {
            probe: likeliest((index[key] for key in sorted(each) if key in index), documents)
            for probe, each in sought.items()
        }
        same = [
            [passage for key in query.exact_keys if key in index for passage in _some(index[key][1])]
            for query in queries
        ]
        rows = corpora.passages(store, [passage for each in (*near.values(), *same) for passage in each])
        texts = {passage: NormalizedText(row.text) for passage, row in rows.items()}
        candidates = {probe: {p: texts[p] for p in found if p in texts} for probe, found in near.items()}
        return [
            [*_exact(query, (rows[p] for p in exact if p in rows)), *_fuzzy(query, candidates)]
            for query, exact in zip(queries, same, strict=True)
        ]

    def _findings(self, query: _Query, hits: list[tuple[int, Hit]]) -> Findings:
        findings = Findings(gaps=list(self._gaps(query)))
        if self._versions and not any(hit.blocks for _, hit in hits):
            try:
                hits += self._rewordings.of(query.whole)
                findings.gaps += self._rewordings.gaps(query.whole)
            except Unavailable as error:
                findings.fault = f"rewordings and translations could not be checked. {error}"
        best: dict[int, Match] = {}
        for passage, hit in sorted(hits, key=lambda found: found[1].strength, reverse=True):
            version = self._versions[passage >> SERIAL_SHIFT]
            if hit.method == "quotation" and version.use == "retrieval":
                continue  # applications paste what they retrieved into the user's turn
            where = {"corpus": version.name, "corpus_version": version.version, "passage_id": passage}
            best.setdefault(version.serial, Match(**hit._asdict(), **where, source=version.use))
        findings.matches = list(best.values())
        return findings

    def _gaps(self, query: _Query) -> Iterator[str]:
        versions = self._versions.values()
        if not any(version.use == "training" for version in versions):
            yield NO_TRAINING_DATA
        if versions and query.sampled:
            yield f"the text is so long that only {len(query.parts)} parts of it were sought"


def _some(found: Sequence[int]) -> Iterator[int]:
    """A few passages of each version are enough to prove a match there."""
    seen: Counter[int] = Counter()
    for passage in found:
        seen[passage >> SERIAL_SHIFT] += 1
        if seen[passage >> SERIAL_SHIFT] <= CANDIDATES:
            yield passage


def _exact(query: _Query, rows: Iterable[PassageRow]) -> Iterator[tuple[int, Hit]]:
    for row in rows:
        if row.text_hash == query.whole.hash:
            yield row.passage, Hit("hash", True, 1.0, 1.0, 0, len(row.text))
        elif set(row.origins) & set(query.origins):
            yield row.passage, Hit("lineage", True, 1.0, 1.0, 0, len(row.text))


def _fuzzy(
    query: _Query, candidates: Mapping[NormalizedText, Mapping[int, NormalizedText]]
) -> list[tuple[int, Hit]]:
    hits = {
        probe: [
            (passage, hit)
            for passage, text in candidates[probe].items()
            if (hit := matching.compare(probe, text, candidates[probe].values()))
        ]
        for probe in query.probes
    }
    found = hits.pop(query.whole, [])
    matched = sum(len(part.tokens) for part, each in hits.items() if each)
    mostly = 2 * matched >= sum(len(part.tokens) for part in query.parts)
    # One turn in common is a reason to look, and "yes, please go ahead" is not even that.
    for part, each in hits.items():
        if mostly or matching.is_long(part):
            blocking = mostly and matching.is_long(part)
            found += [(passage, hit._replace(blocks=hit.blocks and blocking)) for passage, hit in each]
    return found
