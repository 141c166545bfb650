"""Comparing candidates with existing cases and with sealed holdouts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from casemill.lib.errors import Unavailable
from casemill.lib.text.embedding_files import ENGLISH
from casemill.lib.text.embeddings import Vectors
from casemill.platform.stage import Context
from casemill.review.curation import boilerplate, matching, meaning, rulings
from casemill.review.curation.candidates import user_text_of
from casemill.review.curation.case_meanings import CaseMeanings
from casemill.review.curation.checks import result
from casemill.review.curation.contamination import CANDIDATES, describe
from casemill.review.curation.fingerprints import NormalizedText, fingerprint
from casemill.review.curation.matching import Hit
from casemill.review.curation.similar_cases import SimilarCases
from casemill.review.curation.tables import cases, sealing
from casemill.review.curation.tables.cases import CaseRow
from casemill.review.curation.vectors import EmbeddingModels, VectorCache
from casemill_contracts.api.cases import CheckOutcome, CheckResult, Match

_MATCHES_KEPT = 3
_BY_SEVERITY: tuple[CheckOutcome, ...] = ("failed", "could_not_run", "review", "passed")


@dataclass
class DuplicateFindings:
    check: CheckResult = field(default_factory=lambda: result("duplicates", "passed"))
    matches: list[Match] = field(default_factory=list)
    near: list[str] = field(default_factory=list)

    def note(self, outcome: CheckOutcome, detail: str, match: Match | None = None) -> None:
        worse = _BY_SEVERITY.index(outcome) < _BY_SEVERITY.index(self.check.outcome)
        if worse or not self.check.detail:
            self.check = result("duplicates", outcome, detail)
        if match:
            self.matches.insert(0 if worse else len(self.matches), match)
            del self.matches[_MATCHES_KEPT:]


class Duplicates:
    """Candidates are stored before they are checked, so of two that come at once one sees the other."""

    def __init__(self, context: Context, candidates: Sequence[CaseRow]) -> None:
        self._context, store = context, context.store
        self._models = EmbeddingModels(context)
        self._known = cases.states(store)
        self._sealed = set(sealing.sealed(store))
        self._out = {key[0] for key, state in self._known.items() if state in ("rejected", "retired")}
        self._texts = {case.case_id: user_text_of(case) for case in candidates}
        # The first cases of a template have no older ones that would show it.
        self._first_of_batch = list(self._texts.values())[:CANDIDATES]
        self._sought = {case_id: text.sought_fingerprints() for case_id, text in self._texts.items()}
        self._index = cases.sharing(store, [key for keys in self._sought.values() for key in keys])
        self._similar = SimilarCases(self._index, self._known, self._sealed)
        self._rows = {case.case_id: case for case in candidates}
        self._load([other for case in candidates for other in self._likeliest(case)])
        out = {other for case in candidates for other in (*self._same(case), case.parent_id)} & self._out
        histories = cases.histories(store, out)
        self._excluded = {other: ruling for other in out if (ruling := rulings.exclusion(histories[other]))}
        self._excluded_inputs = defaultdict[str, list[str]](list)
        for row in cases.versions(store, self._excluded).values():
            self._excluded_inputs[user_text_of(row).hash].append(row.case_id)

    def rule_out(self, case: CaseRow) -> None:
        """Later candidates are not duplicates of one that was rejected."""
        self._out.add(case.case_id)
        self._similar.rule_out(case.case_id)

    def check(self, case: CaseRow, *, already_in: bool) -> DuplicateFindings:
        """`already_in` says that the version before was accepted, and tests the same."""
        found, text, others = DuplicateFindings(), self._texts[case.case_id], self._likeliest(case)
        self._load(others)
        others = [each for each in others if each in self._rows]
        template = boilerplate.template_of(
            text, [*map(self._texts.__getitem__, others), *self._first_of_batch]
        )
        for other in map(self._rows.__getitem__, others):
            texts = boilerplate.without(template, text, self._texts[other.case_id])
            if not _related(case, other) and (hit := matching.compare(*texts)):
                self._weigh(case, other, hit, matching.resemblance(*texts) >= matching.RESEMBLANCE, found)
        if case.case_id not in self._sealed and found.check.outcome == "passed":
            try:
                self._reworded_holdout(case, found)
            except Unavailable as error:
                found.note("could_not_run", f"rewordings of the holdout could not be checked. {error}")
        if found.check.outcome != "failed":
            self.across_languages(case, found)
        self._copy_of_excluded(case, found, already_in)
        return found

    def across_languages(self, case: CaseRow, found: DuplicateFindings) -> None:
        """A translation tests another language, so it is no duplicate. It is not more evidence either."""
        if not self._context.settings.curation.embeddings:
            return

        def counts(other: CaseRow) -> bool:
            return not _related(case, other) and (
                other.case_id in self._sealed or other.case_id not in self._out
            )

        try:
            alike = self._meanings.alike(case, counts)
        except Unavailable as error:
            found.note("could_not_run", f"translations of other cases could not be checked. {error}")
            return
        for other, near in alike:
            if other.case_id not in found.near:
                found.near.append(other.case_id)
                held_out = other.case_id in self._sealed and case.case_id not in self._sealed
                match = _by_meaning(near, other, held_out)
                detail = (
                    f"{describe(match)} in a holdout"
                    if held_out
                    else f"it shares a group with {other.case_id}"
                )
                found.note("review" if held_out else "passed", detail, match)

    @cached_property
    def _meanings(self) -> CaseMeanings:
        in_play = [key for key in self._known if key[0] in self._sealed or key[0] not in self._out]
        admitted = self._sealed | {key[0] for key in in_play if self._known[key] == "accepted"}
        return CaseMeanings(self._context.store, self._models, in_play, admitted)

    def _copy_of_excluded(self, case: CaseRow, found: DuplicateFindings, already_in: bool) -> None:
        """What a curator took out must not come back unseen under another id."""
        if case.synthetic and (ruling := self._excluded.get(case.parent_id)):
            found.note("review", f"it derives from {case.parent_id}, which a curator {ruling.state}")
        for other in self._excluded_inputs.get(self._texts[case.case_id].hash, ()):
            if other != case.case_id and not already_in:
                state = self._excluded[other].state
                found.note("review", f"it has the same input as {other}, which a curator {state}")

    def _whole(self, case: CaseRow) -> int:
        return fingerprint(self._texts[case.case_id].hash)

    def _same(self, case: CaseRow) -> list[str]:
        return self._index.get(self._whole(case), [])

    def _weigh(self, case: CaseRow, other: CaseRow, hit: Hit, alike: bool, found: DuplicateFindings) -> None:
        held_out = other.case_id in self._sealed and case.case_id not in self._sealed
        match = Match(**hit._asdict(), source="holdout" if held_out else "case", case_id=other.case_id)
        if alike or hit.blocks:
            found.near.append(other.case_id)
        same_test = _same_test(case, other)
        if held_out:
            found.note("failed" if hit.blocks else "review", f"{describe(match)} in a holdout", match)
        elif hit.method == "hash" and same_test:
            found.note("failed", f"it repeats {other.case_id}", match)
        elif hit.method == "hash" and _results(case) == _results(other):
            found.note("review", f"{other.case_id} has the same input and other checks", match)
        elif hit.blocks and alike and same_test:
            found.note("review", f"{describe(match)} in {other.case_id}", match)
        elif alike or hit.blocks:
            found.note("passed", f"it shares a group with {other.case_id}")

    def _reworded_holdout(self, case: CaseRow, found: DuplicateFindings) -> None:
        text = self._texts[case.case_id]
        if not (self._sealed and self._context.settings.curation.embeddings and text.tongue == "english"):
            return
        ids, vectors = self._holdout
        if ids and (near := meaning.in_english(text, self._models.embed(ENGLISH, [text])[0], vectors)):
            other = self._rows[ids[near.position]]
            if not _related(case, other):
                match = _by_meaning(near, other, held_out=True)
                found.note("review", f"{describe(match)} in a holdout", match)

    @cached_property
    def _holdout(self) -> tuple[list[str], Vectors]:
        self._load(sorted(self._sealed))
        texts: dict[str, NormalizedText] = {
            each: self._texts[each]
            for each in sorted(self._sealed)
            if each in self._texts and self._texts[each].tongue == "english"
        }
        return list(texts), self._context.shared(VectorCache).of_holdout(self._models, texts)

    def _load(self, case_ids: Sequence[str]) -> None:
        for row in cases.latest(self._context.store, set(case_ids) - set(self._rows)).values():
            self._rows[row.case_id], self._texts[row.case_id] = row, user_text_of(row)

    def _likeliest(self, case: CaseRow) -> list[str]:
        return self._similar.likeliest(case.case_id, self._sought[case.case_id], self._whole(case))


def _by_meaning(near: meaning.Neighbour, other: CaseRow, held_out: bool) -> Match:
    hit = Hit("embedding", False, near.score, near.threshold, 0, 0, near.languages)
    return Match(**hit._asdict(), source="holdout" if held_out else "case", case_id=other.case_id)


def _related(one: CaseRow, other: CaseRow) -> bool:
    # The same long change makes many cases alike, and must not tie all their parents into one group.
    if one.synthetic and other.synthetic:
        return True
    return bool(({one.case_id, one.parent_id} & {other.case_id, other.parent_id}) - {""})


def _same_test(one: CaseRow, other: CaseRow) -> bool:
    """The same question with other tool results or checks can be another test."""
    return (one.expectation, _results(one)) == (other.expectation, _results(other))


def _results(case: CaseRow) -> list[object]:
    recorded = (message.content for message in case.conversation.messages if message.role == "tool")
    return [*recorded, *case.stubs]
