"""What curators do to cases: write and edit them, decide on them, and read them."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from casemill.lib.errors import BadInput, Conflict, NotFound, explain
from casemill.platform.step import Context, Outcome, Ref
from casemill.platform.web.auth import Caller
from casemill.review.curation import admission, candidates, links
from casemill.review.curation.tables import cases
from casemill.review.curation.tables.cases import CaseRow, DecisionRow
from casemill.review.curation.written import WrittenCase, from_written, id_of
from casemill_contracts.api.cases import CaseAction, CaseKey, CaseState, ImportedCase

_FROM: dict[CaseAction, tuple[CaseState, ...]] = {
    "accept": ("in_review",),
    "reject": ("candidate", "in_review", "accepted"),
    "retire": ("candidate", "in_review", "accepted", "rejected"),
    "recheck": ("candidate", "in_review", "rejected", "retired"),
}
_TO: dict[CaseAction, CaseState] = {"accept": "accepted", "reject": "rejected", "retire": "retired"}


class Desk:
    """The one writer of curators' changes, of snapshots and of aliases."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.lock = threading.RLock()

    def write(self, rows: Sequence[Any], caller: Caller) -> list[ImportedCase]:
        """Make a version of each row that changes something, and take it through the checks."""
        parsed = [_parse(row) for row in rows]
        valid = [each for each in parsed if isinstance(each, WrittenCase)]
        context, store = self._context, self._context.store
        with self.lock:
            ids = [*(id_of(context, each) for each in valid), *(each.parent_id or "" for each in valid)]
            known = cases.latest(store, ids)
            standing = cases.latest_decisions(store, ids)
            proposed, results, touched = Outcome(), list[ImportedCase](), dict[str, CaseRow]()
            for each in parsed:
                try:
                    case, changed = self._version(each, known, standing, touched, proposed, caller.name)
                except BadInput as error:
                    results.append(ImportedCase(error=str(error)))
                    continue
                known[case.case_id] = touched[case.case_id] = case
                results.append(
                    ImportedCase(case_id=case.case_id, case_version=case.case_version, changed=changed)
                )
            caller.audit("case.write", (each.case_id for each in results if each.case_id and each.changed))
            # A derived case shows its parent's text.
            if parents := {each.parent_id or "" for each in valid if each.change} & known.keys():
                caller.audit("case.read", parents)
            context.pipeline.commit("curation.write", proposed)
            due = [case for case in touched.values() if standing[case.key].state == "candidate"]
            decided = admission.admit(context, due)
            context.pipeline.commit("curation.write", decided)
        standing |= {decision.key: decision for decision in _decisions(decided)}
        return [_with_state(result, standing) for result in results]

    def _version(
        self,
        written: WrittenCase | BadInput,
        known: Mapping[str, CaseRow],
        standing: dict[CaseKey, DecisionRow],
        touched: Mapping[str, CaseRow],
        proposed: Outcome,
        by: str,
    ) -> tuple[CaseRow, bool]:
        if isinstance(written, BadInput):
            raise written
        case_id, parent = id_of(self._context, written), known.get(written.parent_id or "")
        previous = known.get(case_id)
        if written.parent_id and (parent is None or parent is previous):
            raise BadInput("its parent is not another known case; put the parent first")
        if previous is None and any(
            key[0] == case_id and each.state == "retired" for key, each in standing.items()
        ):
            raise BadInput("the case with that id was withdrawn or retired, and its text is gone")
        case = from_written(self._context, written, previous, parent, by)
        earlier = standing.get(previous.key) if previous else None
        if previous and earlier and case.content_hash == previous.content_hash:
            return previous, False
        if case_id in touched:
            raise BadInput("an earlier row has the same id or input, and other content")
        decision = admission.proposal(case, "edited" if previous else "written", by)
        if previous and earlier and all(getattr(case, f) == getattr(previous, f) for f in candidates.TESTED):
            # Nothing that the checks look at has changed, so a reviewer's decision carries over.
            decision = earlier.model_copy(update={"case_version": case.case_version, "at": case.created_at})
        standing[case.key] = decision
        proposed.rows += [case, decision]
        source = Ref("case", case.parent_id) if case.parent_id else Ref("author", by)
        proposed.links.append(links.came_from(case, source))
        return case, True

    def decide(
        self, case_id: str, version: int | None, action: CaseAction, reason: str, caller: Caller
    ) -> DecisionRow:
        context = self._context
        with self.lock:
            case, before = find(context, case_id, version)
            if before.state not in _FROM[action]:
                raise Conflict(f"{case_id} is {before.state.replace('_', ' ')}, so you cannot {action} it.")
            if action == "recheck":
                caller.audit("case.recheck", [case_id])
                outcome = admission.admit(context, [case])
            else:
                decision = self._by_hand(before, action, reason, caller)
                outcome = Outcome([decision], links=[links.decided(case, decision)])
            context.pipeline.commit("curation.review", outcome)
        return _decisions(outcome)[0]

    def _by_hand(self, before: DecisionRow, action: CaseAction, reason: str, caller: Caller) -> DecisionRow:
        if not reason.strip():
            raise BadInput("Give a reason for the decision.")
        stuck = next((each for each in before.checks if each.outcome in ("could_not_run", "failed")), None)
        if action == "accept" and stuck:
            raise Conflict(
                f"A check that could not run admits nothing ({stuck.detail}). "
                "Edit the case, or mend the cause and run `casemill cases recheck`."
            )
        caller.audit(f"case.{action}", [before.case_id])
        reason = self._context.redactor.text(reason.strip(), deep=True)
        contaminated = before.contaminated and action != "accept"
        return admission.follow(
            self._context.now(), before, _TO[action], reason, caller.name, contaminated=contaminated
        )


def _with_state(result: ImportedCase, standing: Mapping[CaseKey, DecisionRow]) -> ImportedCase:
    decision = standing.get((result.case_id or "", result.case_version or 0))
    if decision is None:
        return result
    if decision.state == "candidate":  # the store did not take its rows
        error = "that case or its sample was erased, and stays so"
        return result.model_copy(update={"reason": decision.reason, "error": error})
    return result.model_copy(update={"reason": decision.reason, "state": decision.state})


def _decisions(outcome: Outcome) -> list[DecisionRow]:
    return [row for row in outcome.rows if isinstance(row, DecisionRow)]


def _parse(row: Any) -> WrittenCase | BadInput:
    try:
        return WrittenCase.model_validate(row)
    except ValidationError as error:
        return BadInput(explain(error.errors()))


def find(context: Context, case_id: str, version: int | None = None) -> tuple[CaseRow, DecisionRow]:
    rows, standing = (
        cases.versions(context.store, [case_id]),
        cases.latest_decisions(context.store, [case_id]),
    )
    key = (case_id, version) if version else max(rows, default=(case_id, 0))
    if key not in rows or key not in standing:
        raise NotFound("No such case or version can be read. `casemill cases list` shows the cases.")
    return rows[key], standing[key]
