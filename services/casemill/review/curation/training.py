"""Exporting cases for training. The export is registered as a corpus before any text leaves."""

from collections.abc import Sequence

from casemill.platform.stage import Outcome, Ref
from casemill.platform.web.auth import Caller
from casemill.review.curation import groups, links, rulings
from casemill.review.curation.candidates import document_of
from casemill.review.curation.corpora import CorpusRegistry
from casemill.review.curation.snapshots import placement
from casemill.review.curation.tables import cases, corpora
from casemill.review.curation.tables.cases import CaseRow
from casemill_contracts.api.cases import TrainingExample, TrainingExport
from casemill_contracts.chat import Message


def export(caller: Caller, name: str, case_ids: Sequence[str]) -> TrainingExport:
    """Without ids, every case with a grant is asked for. The caller holds the editor's lock."""
    context, store = caller.context, caller.context.store
    known = cases.summaries(store)
    cases.require_known(case_ids, known)
    wanted = list(dict.fromkeys(case_ids)) or [
        each.case_id for each in known.values() if each.training_granted
    ]
    placed, rows = placement(store, wanted), cases.latest(store, wanted)
    trained = corpora.trained_cases(store)
    group_of = groups.groups(placed.cases, by_user=True)
    held_out = {group_of[case_id] for case_id in placed.sealed if case_id in group_of}

    def refusal(case_id: str) -> str | None:
        case, state = rows.get(case_id), known[case_id].state
        if case is None:
            return "its sample was withdrawn"
        if group_of[case_id] in held_out:
            return "it shares a group with a holdout case"
        if not case.training_granted or case.tenant in context.settings.curation.no_training:
            return "it is for evaluation only"
        # An exported case is rejected as contaminated, which must not stop the export being repeated.
        if state != "accepted" and not (case_id in trained and _rejected_only_for_training(caller, case)):
            return f"it is {state.replace('_', ' ')}"
        return None if case.recording_passed or case.reference else "it has no good answer to train on"

    refused = {case_id: why for case_id in wanted if (why := refusal(case_id))}
    stopped = Ref("export", name)
    notes = [
        links.led_to(rows[each], stopped, f"refused: {why}") for each, why in refused.items() if each in rows
    ]
    context.pipeline.commit("curation.training", Outcome(links=notes))
    chosen = [rows[case_id] for case_id in wanted if case_id not in refused]
    if not chosen:
        return TrainingExport(corpus=None, rows=[], refused=refused)
    caller.audit("case.export_for_training", (case.case_id for case in chosen))
    registry = context.shared(CorpusRegistry)
    serial = registry.begin(name, "training", caller.name).serial
    registry.add(serial, [document_of(case, line) for line, case in enumerate(chosen, 1)])
    version = registry.commit(serial, chosen).version
    return TrainingExport(corpus=version.label, rows=[_example(case) for case in chosen], refused=refused)


def _rejected_only_for_training(caller: Caller, case: CaseRow) -> bool:
    history = cases.history(caller.context.store, case.case_id)
    decision = history[-1]
    unmet = {check.name for check in decision.checks if check.outcome in ("failed", "could_not_run")}
    return decision.state == "rejected" and unmet == {"contamination"} and not rulings.exclusion(history)


def _example(case: CaseRow) -> TrainingExample:
    """Nothing of a failed recording is taught: not its answer, nor the tool calls that led there."""
    conversation = case.conversation
    messages = conversation.messages
    if not case.recording_passed:
        asked = max(at for at, message in enumerate(messages, 1) if message.role == "user")
        messages = (*messages[:asked], Message(role="assistant", content=case.reference))
    return TrainingExample(**dict(case), messages=messages, tools=conversation.tools)
