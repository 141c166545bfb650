"""A curator's decision on a case. It is refused if the case has changed since they read it."""

from typing import NamedTuple

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.db.store import Store
from casemill.platform.stage import Outcome
from casemill.platform.web.auth import Caller
from casemill.review.curation import admission, candidates, links, rulings
from casemill.review.curation.editing import Editor
from casemill.review.curation.tables import cases, snapshots
from casemill.review.curation.tables.cases import CaseRow, DecisionRow
from casemill_contracts.api.cases import CaseAction, CaseState, Ruling

_FROM: dict[CaseAction, tuple[CaseState, ...]] = {
    "accept": ("in_review",),
    "reject": ("candidate", "in_review", "accepted"),
    "retire": ("candidate", "in_review", "accepted", "rejected"),
    "recheck": ("candidate", "in_review", "rejected", "retired"),
}
_TO: dict[CaseAction, CaseState] = {
    "accept": "accepted",
    "reject": "rejected",
    "retire": "retired",
    "restore": "candidate",
}


class CaseVersion(NamedTuple):
    """One version of a case, among the others."""

    case: CaseRow
    decision: DecisionRow
    versions: list[CaseRow]
    history: list[DecisionRow]

    @property
    def is_latest(self) -> bool:
        return self.case is self.versions[-1]

    @property
    def revision(self) -> str:
        return rulings.revision(self.history, self.decision)

    @property
    def exclusion(self) -> DecisionRow | None:
        own = rulings.up_to(self.history, self.case.case_version)
        return rulings.exclusion(self.history if self.is_latest else own)


def find(store: Store, case_id: str, version: int | None = None) -> CaseVersion:
    rows, history = cases.versions(store, [case_id]), cases.history(store, case_id)
    key = (case_id, version) if version else max(rows, default=(case_id, 0))
    decision = next((each for each in history[::-1] if each.key == key), None)
    if key not in rows or decision is None:
        if cases.awaiting_flags(store, history[-1:]):
            raise NotFound(f"This case cannot be read: {cases.FLAGGED_REASON}.")
        if history and cases.withdrawn(store, [history[-1].sample_id]):
            raise NotFound("This case was withdrawn, because its request was flagged for personal data.")
        raise NotFound(
            "There is no such case or version, or its text is gone. `casemill cases list` shows the cases."
        )
    return CaseVersion(rows[key], decision, list(rows.values()), history)


def may_decide(store: Store, found: CaseVersion) -> bool:
    """A decision on an earlier version has an effect only where a snapshot holds it."""
    return found.is_latest or any(
        member.key == found.case.key for member in snapshots.holding(store, [found.case.case_id])
    )


def decide(caller: Caller, case_id: str, ruling: Ruling) -> DecisionRow:
    context, store, action = caller.context, caller.context.store, ruling.action
    # Before the case is read, since the deep pass may take a while.
    reason = context.redactor.text(ruling.reason.strip(), deep=True) if action != "recheck" else ""
    with context.shared(Editor).lock:
        found = find(store, case_id, ruling.version)
        _require_allowed(store, found, ruling)
        caller.audit(f"case.{action}", [case_id])
        if action != "recheck":
            _record(caller, found, action, reason)
        if (
            action in ("reject", "retire")
            and found.is_latest
            and not (after := find(store, case_id)).exclusion
        ):
            _record(caller, after, action, reason)  # another process has just made a version for a new label
    if action in ("recheck", "restore"):
        context.pipeline.commit("curation.review", admission.admit(context, [found.case], afresh=True))
    return find(store, case_id, found.case.case_version).decision


def _require_allowed(store: Store, found: CaseVersion, ruling: Ruling) -> None:
    case_id, action, state = found.case.case_id, ruling.action, found.decision.state
    applies = found.is_latest if action == "retire" else may_decide(store, found)
    if not applies or ruling.revision not in (None, found.revision):
        raise Conflict(
            f"This case has changed since you opened it, so nothing was decided. Read {case_id} again."
        )
    if not (found.exclusion if action == "restore" else state in _FROM[action]):
        hint = " `casemill cases restore` brings it back." if found.exclusion else ""
        if action == "restore" and state == "rejected":
            hint = " A check rejected it: fix the cause, then edit or recheck it."
        raise Conflict(f"{case_id} is {state.replace('_', ' ')}, so you cannot {action} it.{hint}")
    if action != "recheck" and not ruling.reason.strip():
        raise BadInput("Give a reason for the decision.")
    if action == "accept" and (stuck := _stuck(found.decision)):
        raise Conflict(
            f"It cannot be accepted: a check could not run ({stuck}). "
            "Edit the case, or fix the cause and run `casemill cases recheck`.",
            console=f"It cannot be accepted: a check could not run ({stuck}). Fix that, and choose Check again.",
        )


def _stuck(decision: DecisionRow) -> str | None:
    return next(
        (each.detail for each in decision.checks if each.outcome in ("could_not_run", "failed")), None
    )


def _record(caller: Caller, found: CaseVersion, action: CaseAction, reason: str) -> None:
    context, outcome = caller.context, Outcome()
    for before in _reached(found, action):
        contaminated = before.contaminated and action != "accept"
        decision = admission.next_decision(
            context.now(), before, _TO[action], reason, rulings.author(caller.name), contaminated=contaminated
        )
        outcome.rows.append(decision)
        if decision.key == found.case.key:
            outcome.links.append(links.decided(found.case, decision))
    context.pipeline.commit("curation.review", outcome)


def _reached(found: CaseVersion, action: CaseAction) -> list[DecisionRow]:
    """The standing decisions that this one replaces."""
    standing, keys = {each.key: each for each in found.history}, {found.case.key}
    if action == "accept":
        # A snapshot may hold a version that differs only in its tier or owner, and has the same doubts.
        alike = (
            standing.get(each.key) for each in found.versions if candidates.tests_the_same(each, found.case)
        )
        keys |= {
            each.key
            for each in alike
            if each
            and each.state == "in_review"
            and not _stuck(each)
            and not rulings.uncleared(each.matches, found.decision)
        }
    elif found.is_latest:
        keys.add(found.history[-1].key)  # a later version whose text has expired
    return [standing[key] for key in sorted(keys)]
