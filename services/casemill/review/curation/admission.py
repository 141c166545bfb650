"""Taking versions of cases through every check, and checking them again when a corpus comes."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from casemill.platform.step import Context, Link, Outcome
from casemill.review.curation import checks, links
from casemill.review.curation.candidates import document_of
from casemill.review.curation.contamination import Findings, Search
from casemill.review.curation.duplicates import Duplicates
from casemill.review.curation.tables import cases, corpora, snapshots
from casemill.review.curation.tables.cases import CaseRow, DecisionRow
from casemill.review.curation.tables.corpora import CorpusVersionRow
from casemill.review.curation.tables.snapshots import SnapshotMarkRow
from casemill.review.labeling.public import accepted_labels
from casemill_contracts.api.cases import CaseKey, CaseState, Match

AUTOMATIC = "casemill"
"""Who decided, when no person did."""

_CASES_AT_ONCE = 500
_STILL_ACCEPTED = "a curator accepted it, and no later corpus matches"


def follow(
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


def admit(context: Context, candidates: Sequence[CaseRow]) -> Outcome:
    """Decide on stored versions, oldest first."""
    if not candidates:
        return Outcome()
    store, now = context.store, context.now()
    candidates = sorted(candidates, key=lambda case: (case.created_at, case.case_id))
    before = cases.latest_decisions(store, (case.case_id for case in candidates))
    labels = accepted_labels(store, (case.sample_id for case in candidates if case.label_id))
    versions = corpora.ready_corpora(store)
    searched = Search(context, versions).run([document_of(case) for case in candidates])
    duplicates, outcome = Duplicates(context, candidates), Outcome()
    for case, findings in zip(candidates, searched, strict=True):
        if case.key not in before:
            continue  # erased meanwhile
        likeness = duplicates.check(case)
        results = (
            checks.privacy(case, context.redactor),
            checks.permitted_use(case, context.settings.curation),
            checks.label_agreement(case, labels.get(case.sample_id)),
            checks.replayability(case),
            findings.as_check(),
            likeness.check,
            checks.reference(case),
        )
        state, reason = checks.verdict(results)
        if state == "rejected":
            duplicates.rule_out(case)
        evidence = _evidence(findings, versions) | {
            "checks": results,
            "matches": (*findings.matches, *likeness.matches),
            "near": tuple(likeness.near),
        }
        decision = follow(now, before[case.key], state, reason, AUTOMATIC, **evidence)
        outcome.rows.append(decision)
        outcome.links += _links(case, decision, findings)
    return outcome


def _links(case: CaseRow, decision: DecisionRow, findings: Findings) -> list[Link]:
    matched = (links.matched(case, decision, match.label) for match in findings.matches[:1])
    return [links.decided(case, decision), *matched]


def _evidence(findings: Findings, versions: Sequence[CorpusVersionRow]) -> dict[str, Any]:
    return {
        "corpora": tuple(version.label for version in versions),
        "training_checked": any(version.use == "training" for version in versions),
        "contaminated": bool(findings.matches),
    }


def recheck(context: Context) -> Outcome:
    """Check what is accepted, in review or in a live snapshot against the corpora that it has not met."""
    store, now, outcome = context.store, context.now(), Outcome()
    versions, members = corpora.ready_corpora(store), snapshots.live_members(store)
    keys = {each.key for each in cases.summaries(store).values() if each.state in ("accepted", "in_review")}
    keys |= {member.key for member in members}
    before = cases.latest_decisions(store, (case_id for case_id, _ in keys))
    labels = {version.label for version in versions}
    due = sorted(key for key in keys & before.keys() if not labels <= set(before[key].corpora))
    blocked: dict[CaseKey, Match] = {}
    for start in range(0, len(due), _CASES_AT_ONCE):
        part = due[start : start + _CASES_AT_ONCE]
        rows = cases.versions(store, (case_id for case_id, _ in part))
        readable = [rows[key] for key in part if key in rows]
        searched = Search(context, versions).run([document_of(case) for case in readable])
        for case, findings in zip(readable, searched, strict=True):
            decision = _again(now, before[case.key], findings, versions)
            # Written last: until the decision is stored, the case is due and its snapshots are marked again.
            outcome.marks.append(decision)
            if findings.matches:
                outcome.links += _links(case, decision, findings)
                if findings.matches[0].blocks:
                    blocked[case.key] = findings.matches[0]
    hits = Counter((m.snapshot_id, blocked[m.key].label) for m in members if m.key in blocked)
    outcome.rows += [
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
    return outcome


def _again(
    now: datetime, before: DecisionRow, findings: Findings, versions: Sequence[CorpusVersionRow]
) -> DecisionRow:
    """Only new matches count, so one that a person has cleared does not come back."""
    findings.matches = [match for match in findings.matches if match.label not in before.corpora]
    check, state, reason = findings.as_check(), before.state, before.reason
    earlier = next((each for each in before.checks if each.name == check.name), check)
    if before.contaminated and check.outcome != "failed":
        check = earlier
    results = tuple(check if each.name == check.name else each for each in before.checks)
    if state == "accepted" or (state == "in_review" and check.outcome == "failed"):
        state, reason = checks.verdict([check])
        if state == "accepted" and (before.by != AUTOMATIC or before.reason == _STILL_ACCEPTED):
            reason = _STILL_ACCEPTED
    evidence = _evidence(findings, versions) | {
        "checks": results,
        "matches": (*findings.matches, *before.matches),
        "contaminated": before.contaminated or bool(findings.matches),
    }
    evidence["training_checked"] = before.training_checked or evidence["training_checked"]
    return follow(now, before, state, reason, AUTOMATIC, **evidence)
