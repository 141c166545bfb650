"""Checking cases again, when a corpus or a model has come since they were admitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from casemill.platform.stage import Context, Outcome
from casemill.review.curation import rulings
from casemill.review.curation.admission import (
    corpora_met,
    decision_links,
    is_already_in,
    next_decision,
    searched_fully,
    snapshot_marks,
    verdict_after,
    versions_asking_the_same,
)
from casemill.review.curation.candidates import document_of
from casemill.review.curation.contamination import Findings, Search
from casemill.review.curation.duplicates import DuplicateFindings, Duplicates
from casemill.review.curation.rulings import AUTOMATIC, History
from casemill.review.curation.tables import cases, corpora, snapshots
from casemill.review.curation.tables.cases import CaseRow, DecisionRow
from casemill.review.curation.tables.corpora import CorpusVersionRow
from casemill_contracts.api.cases import CaseKey

_CASES_AT_ONCE = 500


def recheck(context: Context) -> Outcome:
    """Check what is accepted, in review or in a snapshot against the corpora that it has not met.

    Also finish the checks that were made while a model was missing, or before it was used.
    """
    store, outcome = context.store, Outcome()
    versions = corpora.ready_corpora(store)
    unfinished = cases.not_checked_in_all_languages(store) if context.settings.curation.embeddings else set()
    if not (unmet := unfinished | cases.not_checked_against(store, [version.label for version in versions])):
        return outcome
    live = {key for key, state in cases.states(store).items() if state in ("accepted", "in_review")}
    # A retired snapshot counts too, since a release may still cite a report on it.
    due, matched = sorted(unmet & (live | snapshots.held_keys(store))), list[DecisionRow]()
    for start in range(0, len(due), _CASES_AT_ONCE):
        if start:  # against a large corpus the whole may take an hour, and a restart must not begin again
            outcome.rows += snapshot_marks(store, matched, context.now())
            context.pipeline.commit("curation.recheck", outcome)
            outcome = Outcome()
        part = due[start : start + _CASES_AT_ONCE]
        ids, now = {case_id for case_id, _ in part}, context.now()
        rows, histories = cases.versions(store, ids), cases.histories(store, ids)
        readable = [rows[key] for key in part if key in rows and histories[key[0]]]
        searched = Search(context, versions).run([document_of(case) for case in readable])
        compared = {case.key: case for case in readable if case.key in unfinished and case.key in live}
        duplicates = Duplicates(context, list(compared.values())) if compared else None
        for case, findings in zip(readable, searched, strict=True):
            history = rulings.up_to(histories[case.case_id], case.case_version)
            duplicates_found = _duplicates_found(
                duplicates if case.key in compared else None, case, rows, history
            )
            if decision := _again(
                context,
                now,
                history,
                versions_asking_the_same(case, rows),
                findings,
                duplicates_found,
                versions,
            ):
                # Written last: until the decision is stored, the case is due and its snapshots are marked again.
                outcome.marks.append(decision)
                if findings.matches:
                    outcome.links += decision_links(case, decision, findings)
                    matched.append(decision)
    outcome.rows += snapshot_marks(store, matched, context.now())
    return outcome


def _duplicates_found(
    duplicates: Duplicates | None, case: CaseRow, rows: Mapping[CaseKey, CaseRow], history: History
) -> DuplicateFindings:
    """What was found before, with what `duplicates` has yet to look for."""
    before = history[-1]
    found = DuplicateFindings(
        matches=[match for match in before.matches if not match.corpus], near=list(before.near)
    )
    found.check = next((each for each in before.checks if each.name == found.check.name), found.check)
    if duplicates and found.check.outcome == "could_not_run":
        return duplicates.check(case, already_in=is_already_in(case, rows, history))
    if duplicates:
        duplicates.across_languages(case, found)
    return found


def _again(
    context: Context,
    now: datetime,
    history: History,
    alike: set[int],
    findings: Findings,
    duplicates_found: DuplicateFindings,
    versions: Sequence[CorpusVersionRow],
) -> DecisionRow | None:
    """Only new matches count, so one that a person has cleared does not come back."""
    before = history[-1]
    earlier = [match for match in before.matches if match.corpus]
    known = {match.label for match in earlier}.union(before.corpora if before.all_languages else ())
    findings.matches = [match for match in findings.matches if match.label not in known]
    standing = [*(earlier if before.contaminated else ()), *findings.matches]
    check = replace(findings, matches=sorted(standing, key=lambda match: not match.blocks)).as_check()
    latest = {each.name: each for each in (check, duplicates_found.check)}
    results = tuple(latest.get(each.name, each) for each in before.checks)
    matches = (*findings.matches, *earlier, *duplicates_found.matches)
    state, reason, accepted = before.state, before.reason, rulings.acceptance(history, alike)
    if accepted is None and state == "accepted" and any(each.outcome == "review" for each in before.checks):
        accepted = before  # a person accepted an earlier version, whose text has expired since
    if state in ("accepted", "in_review"):
        state, reason = verdict_after(results, matches, accepted)
    evidence: dict[str, Any] = {} if findings.fault else corpora_met(versions)
    evidence |= {
        "checks": results,
        "matches": matches,
        "near": tuple(duplicates_found.near),
        "contaminated": before.contaminated or bool(rulings.uncleared(findings.matches, accepted)),
        "training_checked": before.training_checked or evidence.get("training_checked", False),
        "all_languages": searched_fully(context, findings, duplicates_found),
    }
    if all(getattr(before, name) == value for name, value in evidence.items()):
        return None  # the model is still missing
    return next_decision(now, before, state, reason, AUTOMATIC, **evidence)
