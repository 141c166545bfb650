"""Taking versions of cases through every check."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from casemill.platform.db.store import Store
from casemill.platform.stage import Context, Link, Outcome
from casemill.review.curation import checks, links, rulings
from casemill.review.curation.candidates import document_of, tests_the_same
from casemill.review.curation.contamination import Findings, Search
from casemill.review.curation.duplicates import DuplicateFindings, Duplicates
from casemill.review.curation.rulings import AUTOMATIC, History
from casemill.review.curation.tables import cases, corpora, snapshots
from casemill.review.curation.tables.cases import CaseRow, DecisionRow
from casemill.review.curation.tables.corpora import CorpusVersionRow
from casemill.review.curation.tables.snapshots import SnapshotMarkRow
from casemill.review.labeling.public import accepted_labels
from casemill_contracts.api.cases import CaseKey, CaseState, CheckResult, Match

_STILL_ACCEPTED = "a curator accepted it, and no later corpus matches"


def next_decision(
    now: datetime, previous: DecisionRow, state: CaseState, reason: str, by: str, **changes: Any
) -> DecisionRow:
    """The next decision, which keeps the evidence of the one before.

    `now` is when that one was read, so a person's decision made while the checks ran is the later.
    """
    at = max(now, previous.at + timedelta(microseconds=1))
    return previous.model_copy(update={"state": state, "reason": reason, "by": by, "at": at} | changes)


def proposal(case: CaseRow, reason: str, by: str) -> DecisionRow:
    ids = case.model_dump(include={"case_id", "case_version", "sample_id"})
    return DecisionRow(**ids, at=case.created_at, state="candidate", reason=reason, by=by)


def admit(context: Context, candidates: Sequence[CaseRow], *, afresh: bool = False) -> Outcome:
    """Decide on stored versions, oldest first. Only `afresh` forgets a match with a withdrawn corpus."""
    if not candidates:
        return Outcome()
    store, now = context.store, context.now()
    candidates = sorted(candidates, key=lambda case: (case.created_at, case.case_id))
    histories = cases.histories(store, (case.case_id for case in candidates))
    rows = cases.versions(store, (case.case_id for case in candidates if case.case_version > 1))
    labels = accepted_labels(store, (case.sample_id for case in candidates if case.label_id))
    versions = corpora.ready_corpora(store)
    searched = Search(context, versions).run([document_of(case) for case in candidates])
    duplicates, outcome, decisions = Duplicates(context, candidates), Outcome(), []
    for case, findings in zip(candidates, searched, strict=True):
        history = rulings.up_to(histories[case.case_id], case.case_version)
        if not history or history[-1].key != case.key:
            continue  # erased meanwhile
        alike = versions_asking_the_same(case, rows)
        accepted = rulings.acceptance(history, alike)
        findings.matches += [] if afresh else _withdrawn_matches(history, alike, versions)
        uncleared = rulings.uncleared(findings.matches, accepted)
        findings.matches.sort(key=lambda match: (not match.blocks, match not in uncleared))
        duplicates_found = duplicates.check(case, already_in=is_already_in(case, rows, history))
        matches = (*findings.matches, *duplicates_found.matches)
        results = (
            checks.privacy(case, context.redactor, (check for each in history for check in each.checks)),
            checks.permitted_use(case, context.settings.curation),
            checks.label_agreement(case, labels.get(case.sample_id)),
            checks.replayability(case),
            findings.as_check(),
            duplicates_found.check,
            checks.reference(case),
        )
        out = rulings.exclusion(history)
        state, reason = (out.state, out.reason) if out else verdict_after(results, matches, accepted)
        if state in ("rejected", "retired"):
            duplicates.rule_out(case)
        evidence = corpora_met([] if findings.fault else versions) | {
            "checks": results,
            "matches": matches,
            "near": tuple(duplicates_found.near),
            "contaminated": bool(uncleared),
            "all_languages": searched_fully(context, findings, duplicates_found),
        }
        decisions.append(next_decision(now, history[-1], state, reason, AUTOMATIC, **evidence))
        outcome.links += decision_links(case, decisions[-1], findings)
    outcome.rows += [*snapshot_marks(store, decisions, now), *decisions]
    return outcome


def searched_fully(context: Context, findings: Findings, duplicates_found: DuplicateFindings) -> bool:
    return (
        context.settings.curation.embeddings
        and not findings.fault
        and duplicates_found.check.outcome != "could_not_run"
    )


def versions_asking_the_same(case: CaseRow, rows: Mapping[CaseKey, CaseRow]) -> set[int]:
    """Its versions so far in which the user wrote the same."""
    earlier = (rows.get((case.case_id, number)) for number in range(1, case.case_version))
    asked = case.conversation.user_text
    return {case.case_version} | {e.case_version for e in earlier if e and e.conversation.user_text == asked}


def is_already_in(case: CaseRow, rows: Mapping[CaseKey, CaseRow], history: History) -> bool:
    """Whether it only changes the tier, the owner or the like of an accepted version."""
    before = next((each for each in history[::-1] if each.key != case.key), None)
    previous = rows.get(before.key) if before and before.state == "accepted" else None
    return previous is not None and tests_the_same(previous, case)


def _withdrawn_matches(
    history: History, alike: set[int], versions: Sequence[CorpusVersionRow]
) -> list[Match]:
    """Withdrawing a corpus does not untrain a model."""
    last = next((each for each in history[::-1] if each.checks and each.case_version in alike), None)
    ready = {version.label for version in versions}
    return (
        [m for m in last.matches if m.corpus and m.label not in ready] if last and last.contaminated else []
    )


def verdict_after(
    results: Sequence[CheckResult], matches: Sequence[Match], accepted: DecisionRow | None
) -> tuple[CaseState, str]:
    unanswered = rulings.unanswered(results, matches, accepted)
    state, reason = checks.verdict(unanswered)
    by_hand = accepted and (accepted.by != AUTOMATIC or accepted.reason == _STILL_ACCEPTED)
    return state, _STILL_ACCEPTED if state == "accepted" and by_hand else reason


def decision_links(case: CaseRow, decision: DecisionRow, findings: Findings) -> list[Link]:
    matched = (links.matched(case, decision, match.label) for match in findings.matches[:1])
    return [links.decided(case, decision), *matched]


def corpora_met(versions: Sequence[CorpusVersionRow]) -> dict[str, Any]:
    return {
        "corpora": tuple(version.label for version in versions),
        "training_checked": any(version.use == "training" for version in versions),
    }


def snapshot_marks(store: Store, decisions: Iterable[DecisionRow], now: datetime) -> list[SnapshotMarkRow]:
    """A blocking match marks every snapshot that holds the version, for good."""
    blocked = {
        decision.key: match.label
        for decision in decisions
        for match in decision.matches[::-1]
        if match.corpus and match.blocks
    }
    members = snapshots.holding(store, {case_id for case_id, _ in blocked})
    hits = Counter((member.snapshot_id, blocked[member.key]) for member in members if member.key in blocked)
    return [
        SnapshotMarkRow(
            snapshot_id=snapshot_id,
            kind="not_comparable",
            cause=label,
            reason=f"the corpus {label} holds {count:,} of its cases",
            by=AUTOMATIC,
            at=now,
        )
        for (snapshot_id, label), count in hits.items()
    ]
