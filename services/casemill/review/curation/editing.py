"""Writing and editing cases."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from casemill.lib.errors import BadInput, Conflict, NotFound, explain
from casemill.platform.stage import Context, Outcome, Ref
from casemill.platform.web.auth import Caller
from casemill.privacy.walk import free_texts
from casemill.review.curation import admission, candidates, links, rulings
from casemill.review.curation.rulings import History
from casemill.review.curation.runnable import require_runnable
from casemill.review.curation.tables import cases
from casemill.review.curation.tables.cases import CaseRow, DecisionRow
from casemill.review.curation.writing import Content, from_written, id_of
from casemill.review.curation.written import WrittenCase
from casemill.traffic.redaction.public import flags_on
from casemill_contracts.api.cases import CaseChecks, CaseKey, ImportedCase

_WRITTEN = "written"
"""The reason of a version that a whole row proposed."""


class Editor:
    """The one writer of curators' changes, of snapshots and of aliases.

    Admission runs after the lock is released: it may fetch a model or embed a corpus, while others decide.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self.lock = threading.RLock()

    def write(self, rows: Sequence[Any], caller: Caller) -> list[ImportedCase]:
        """Make a version of each row that changes something, and take it through the checks."""
        parsed = [_parse(row) for row in rows]
        valid = [each for each in parsed if isinstance(each, WrittenCase)]
        context, store = self._context, self._context.store
        with self.lock:
            # An id that is in use stays as it is, even if redaction has since come to take it for a name.
            in_use = cases.histories(store, [each.case_id for each in valid if each.case_id])
            for written in valid:
                if not in_use.get(written.case_id or ""):
                    written.case_id = id_of(context, written)
            ids = [case_id or "" for each in valid for case_id in (each.case_id, each.parent_id)]
            stored, histories = cases.versions(store, ids), cases.histories(store, ids)
            known, by = {row.case_id: row for row in stored.values()}, rulings.author(caller.name)
            proposed, results, touched = Outcome(), list[ImportedCase](), dict[str, CaseRow]()
            allowed: set[str] = set()
            for each in parsed:
                try:
                    if isinstance(each, BadInput):
                        raise each
                    require_runnable(caller, (*(each.required or ()), *(each.forbidden or ())), allowed)
                    history = histories[each.case_id or ""]
                    case = self._version(each, known, stored, history, caller.name)
                    previous = known.get(case.case_id)
                    if (changed := case is not previous) and case.case_id in touched:
                        raise BadInput("an earlier row has the same id or input, but different content")
                except BadInput as error:
                    results.append(ImportedCase(error=str(error)))
                    continue
                if changed:
                    reason = _WRITTEN if each.is_whole or previous is None else "edited"
                    decisions = _first_decisions(case, previous, history, reason, by)
                    history += decisions
                    proposed.rows += [case, *decisions]
                    source = Ref("case", case.parent_id) if case.parent_id else Ref("author", caller.name)
                    proposed.links.append(links.came_from(case, source))
                known[case.case_id] = touched[case.case_id] = case
                results.append(
                    ImportedCase(case_id=case.case_id, case_version=case.case_version, changed=changed)
                )
            caller.audit("case.write", (each.case_id for each in results if each.case_id and each.changed))
            # A derived case shows its parent's text.
            if parents := {each.parent_id or "" for each in valid if each.change} & known.keys():
                caller.audit("case.read", parents)
            context.pipeline.commit("curation.write", proposed)
        standing = {decision.key: decision for each in histories.values() for decision in each}
        due = [case for case in touched.values() if standing[case.key].state == "candidate"]
        decided = admission.admit(context, due)
        context.pipeline.commit("curation.write", decided)
        standing |= {row.key: row for row in decided.rows if isinstance(row, DecisionRow)}
        return [_with_state(result, standing) for result in results]

    def set_checks(self, case_id: str, wanted: CaseChecks, caller: Caller) -> ImportedCase:
        """Sent twice, it acts once."""
        if self._latest_version(case_id) < wanted.case_version:
            raise NotFound(
                "There is no such case or version, or its text is gone. See `casemill cases list`."
            )
        (result,) = self.write([{"case_id": case_id} | dict(wanted)], caller)
        if result.error and (latest := self._latest_version(case_id)) > wanted.case_version:
            raise Conflict(
                f"This case has changed since you opened it, so nothing was saved. It is now at version "
                f"{latest}: read that, and make your change again."
            )
        if result.error:
            raise BadInput(f"{result.error[0].upper()}{result.error[1:].rstrip('.')}.")
        return result

    def _latest_version(self, case_id: str) -> int:
        """0 if none can be read."""
        return max((number for _, number in cases.versions(self._context.store, [case_id])), default=0)

    def _version(
        self,
        written: WrittenCase,
        known: Mapping[str, CaseRow],
        rows: Mapping[CaseKey, CaseRow],
        history: History,
        by: str,
    ) -> CaseRow:
        """The version that the row leads to, which is the latest one if it changes nothing."""
        previous, parent = known.get(written.case_id or ""), known.get(written.parent_id or "")
        if written.parent_id and (parent is None or parent is previous):
            raise BadInput("its parent is not another known case; put the parent first")
        if previous is None and cases.awaiting_flags(self._context.store, history[-1:]):
            raise BadInput(cases.FLAGGED_REASON)
        if previous is None and rulings.exclusion(history):
            raise BadInput("the case with that id was withdrawn, rejected or retired, and its text is gone")
        case = from_written(self._context, written, previous, parent, by)
        if any(leak.withholds(case.tenant) for leak in flags_on(self._context, free_texts(Content.of(case)))):
            raise BadInput("it holds flagged words; send it again once a curator has decided on them")
        if previous and history:
            if case.content_hash == previous.content_hash:
                return previous
            if written.case_version and written.case_version < previous.case_version:
                raise BadInput(
                    f"This case has changed: the row is version {written.case_version}, and the case is at "
                    f"{previous.case_version}. Start again from `casemill cases show {case.case_id}`."
                )
            # Importing a file again must not undo the edits that were made since.
            base = next((rows.get(each.key) for each in history[::-1] if _proposed_whole(each)), None)
            if written.is_whole and base and base is not previous:
                again = from_written(self._context, written, base, parent, by)
                if again.content_hash == base.content_hash:
                    return previous
        # Decisions outlive the text, so the number of a version that has expired is still taken.
        number = max(case.case_version, history[-1].case_version + 1 if history else 1)
        return case.model_copy(update={"case_version": number})


def _proposed_whole(decision: DecisionRow) -> bool:
    return (decision.state, decision.reason) == ("candidate", _WRITTEN)


def _first_decisions(
    case: CaseRow, previous: CaseRow | None, history: History, reason: str, by: str
) -> list[DecisionRow]:
    proposal, last = admission.proposal(case, reason, by), history[-1] if history else None
    if not (previous and last and last.key == previous.key and last.state != "candidate"):
        return [proposal]
    if not candidates.tests_the_same(case, previous):
        return [proposal]
    # Nothing that the checks look at has changed, so the decision carries over.
    carried = last.model_copy(update={"case_version": case.case_version, "at": proposal.at})
    return [proposal, admission.next_decision(proposal.at, carried, last.state, last.reason, last.by)]


def _with_state(result: ImportedCase, standing: Mapping[CaseKey, DecisionRow]) -> ImportedCase:
    decision = standing.get((result.case_id or "", result.case_version or 0))
    if decision is None:
        return result
    if decision.state == "candidate":  # the store did not take its rows
        error = "that case or its sample was erased, and cannot be added again"
        return result.model_copy(update={"reason": decision.reason, "error": error})
    return result.model_copy(update={"reason": decision.reason, "state": decision.state})


def _parse(row: Any) -> WrittenCase | BadInput:
    try:
        return WrittenCase.model_validate(row)
    except ValidationError as error:
        return BadInput(explain(error.errors()))
